package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"
)

const (
	judgedMetric = "memvigil_detector_events_total"
	servedMetric = `memvigil_detector_answers_total{answer="serve"}`
	lagMetric    = `memvigil_detector_lag_events{partition="%d"}`
	cpuMetric    = "process_cpu_seconds_total"
)

// metrics returns each series by its name and labels, as /metrics spells them.
func (p *process) metrics(ctx context.Context) (map[string]float64, error) {
	text, err := p.get(ctx, "/metrics")
	series := map[string]float64{}
	for line := range strings.SplitSeq(text, "\n") {
		if cut := strings.LastIndexByte(line, ' '); cut > 0 && line[0] != '#' {
			if value, err := strconv.ParseFloat(line[cut+1:], 64); err == nil {
				series[line[:cut]] = value
			}
		}
	}
	return series, err
}

// awaitJudged returns when the detector has judged at least that many records,
// and is at the end of every partition.
func (r *rig) awaitJudged(ctx context.Context, detector *process, records int) error {
	return await(ctx, "the detector", func() (string, bool) {
		series, err := detector.metrics(ctx)
		if err != nil {
			return err.Error(), false
		}
		judged := int(series[judgedMetric])
		done := judged >= records
		for partition := range r.Partitions {
			lag, claimed := series[fmt.Sprintf(lagMetric, partition)]
			done = done && claimed && lag == 0
		}
		return fmt.Sprintf("%d of %d records judged", judged, records), done
	})
}

// cpuSeconds returns the user and system time of each process so far.
func cpuSeconds(ctx context.Context, processes ...*process) ([]float64, error) {
	var seconds []float64
	for _, p := range processes {
		series, err := p.metrics(ctx)
		if err != nil {
			return nil, err
		}
		seconds = append(seconds, series[cpuMetric])
	}
	return seconds, nil
}

func sum(values []float64) (total float64) {
	for _, value := range values {
		total += value
	}
	return total
}
