package history

const partlyRealFlag = 1 << 7

// FinalVerdicts returns all that other runs and people made of a run's failures, with which it can be read by itself. Each
// has two bytes: its verdict, and its standing with a flag for a group that is partly real. standings goes by its Index.
func (r *Run) FinalVerdicts(standings []Standing) []byte {
	verdicts := make([]byte, 0, 2*len(r.cells))
	for failure := range r.Failures() {
		standing := byte(standings[failure.Index()])
		if failure.Group.partlyReal {
			standing |= partlyRealFlag
		}
		verdicts = append(verdicts, byte(failure.bits&verdictBits), standing)
	}
	return verdicts
}

// WithFinal builds a snapshot of runs that need no judging. It has no outages.
func (o *Overlay) WithFinal(records []*Record, tests Catalog, verdictsOf func(RunID) []byte) *Snapshot {
	s := o.index(records, tests)
	s.Standings = make([]Standing, s.Failures)
	for _, run := range s.Runs {
		verdicts := verdictsOf(run.ID)
		for i := range min(len(run.cells), len(verdicts)/2) {
			c, standing := &run.cells[i], verdicts[2*i+1]
			c.bits, s.Standings[int(run.firstFailure)+i] = c.bits&^verdictBits|bits(verdicts[2*i]), Standing(standing&^partlyRealFlag)
			s.table.groups[c.Group].partlyReal = standing&partlyRealFlag != 0
		}
	}
	return s
}
