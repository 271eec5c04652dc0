// Package rules holds the built-in rules that go by wording, and tries them on
// located passages. Their literals and conditions are in lower case.
package rules

import (
	"slices"

	"github.com/flotsam-ci/flotsam/internal/classify/rule"
)

// All lists the rules. Their order decides nothing.
var All = slices.Concat(
	crashRules, testRules, sourceRules, productRules, jobRules, machineRules,
	cloudRules, downloadRules, serverRules, clusterRules, symptomRules,
)

var anyOf = rule.AnyOf

func when(conditions ...rule.Condition) []rule.Condition { return conditions }

// in holds for a passage that one of some kinds of program printed.
func in(sources rule.Source) rule.Condition {
	return func(p *rule.Passage) bool { return p.Source&sources != 0 }
}

var (
	inTool = in(rule.FromTool)
	inTest = in(rule.FromTest)
	// inJob leaves out unit tests, which have no cluster or cloud of their own to set up.
	inJob = in(rule.FromSpec | rule.FromTool)
)

// with holds for a passage that has one of some phrases, written as for anyOf.
func with(phrases ...string) rule.Condition {
	list := anyOf(phrases...)
	return func(p *rule.Passage) bool { return rule.HoldsAny(p.Lower, list) }
}

// unless holds for a passage that has none of some phrases.
func unless(phrases ...string) rule.Condition { return not(with(phrases...)) }

func matching(source string) rule.Condition {
	pattern := rule.Lazily(source)
	return func(p *rule.Passage) bool { return pattern.Get().MatchString(p.Lower) }
}

// matchingWith is matching for a pattern of which every match has one of some phrases. A rule without
// literals reads every passage, and looking for the phrases costs a small part of what the pattern does.
func matchingWith(phrases, source string) rule.Condition {
	present, matches := with(phrases), matching(source)
	return func(p *rule.Passage) bool { return present(p) && matches(p) }
}

// onLine holds where conditions do for the line of a rule's literal alone.
func onLine(conditions ...rule.Condition) rule.Condition {
	return func(p *rule.Passage) bool {
		return holdAll(conditions, &rule.Passage{Statement: p.LineAround(p.Line), Source: p.Source})
	}
}

func holdAll(conditions []rule.Condition, p *rule.Passage) bool {
	return !slices.ContainsFunc(conditions, func(condition rule.Condition) bool { return !condition(p) })
}

func either(conditions ...rule.Condition) rule.Condition {
	return func(p *rule.Passage) bool {
		return slices.ContainsFunc(conditions, func(condition rule.Condition) bool { return condition(p) })
	}
}

func not(condition rule.Condition) rule.Condition {
	return func(p *rule.Passage) bool { return !condition(p) }
}
