package classify

import "slices"

// OfCluster reports whether a rule is about the cluster under test, which a change can break.
func OfCluster(ruleID string) bool {
	return slices.ContainsFunc(clusterRules, func(r *Rule) bool { return r.ID == ruleID })
}
