package classify

// schedulingRules are the placement and accounting rules.
var schedulingRules = []*Rule{}

// schedulingFacts caches what those rules parse out of one subject.
type schedulingFacts struct{}
