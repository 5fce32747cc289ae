package history

import (
	"google.golang.org/protobuf/proto"

	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// Ordered checks that viewers saw only the journal's events, in its order, with
// no repeat unless they were told to start over.
func Ordered(s Session) error {
	sums := make([]uint32, len(s.Journal))
	for i, event := range s.Journal {
		if event.GetSeq() != uint64(i+1) {
			return violation("Ordered", "the journal has event %d in place %d", event.GetSeq(), i+1)
		}
		sums[i] = See(event).Sum
	}
	for _, viewer := range s.Viewers {
		for _, pass := range viewer.Passes {
			var last uint64
			for _, sight := range pass.Sights {
				switch {
				case sight.Seq <= last:
					return violation("Ordered", "%s saw event %d after %d", viewer.Name, sight.Seq, last)
				case sight.Seq > uint64(len(sums)) || sight.Sum != sums[sight.Seq-1]:
					return violation("Ordered", "%s saw an event %d that is not the journal's", viewer.Name, sight.Seq)
				}
				last = sight.Seq
			}
		}
	}
	return nil
}

// Complete checks that viewers missed nothing between the start that the relay
// announced and the journal's end.
func Complete(s Session) error {
	for _, viewer := range s.Viewers {
		var last uint64
		for _, pass := range viewer.Passes {
			last = max(pass.First, 1) - 1
			for _, sight := range pass.Sights {
				if sight.Seq > last+1 {
					return violation("Complete", "%s missed events %d to %d", viewer.Name, last+1, sight.Seq-1)
				}
				last = sight.Seq
			}
		}
		if last < uint64(len(s.Journal)) {
			return violation("Complete", "%s stopped at event %d of %d", viewer.Name, last, len(s.Journal))
		}
	}
	return nil
}

// Once checks that every command was settled, that its receipt told the truth,
// and that each prompt reached the agent at most once, in its sender's order.
func Once(s Session) error {
	place := map[string]int{} // from 1
	for i, input := range s.Inputs {
		if input.Prompt == "" {
			continue
		}
		if place[input.Prompt] != 0 {
			return violation("Once", "the agent got %q twice", input.Prompt)
		}
		place[input.Prompt] = i + 1
	}
	logged, err := finalReceipts(s.Journal)
	if err != nil {
		return err
	}
	for _, viewer := range s.Viewers {
		var latest int
		for _, command := range viewer.Sent {
			at, status := place[command.Prompt], logged[command.ID]
			delete(place, command.Prompt)
			switch {
			case command.Told <= sessionv1.Receipt_STATUS_QUEUED:
				return violation("Once", "%s never learnt the fate of %+v; the journal says %v", viewer.Name, command, status)
			case command.Told != status && command.Told != sessionv1.Receipt_STATUS_UNKNOWN:
				return violation("Once", "%s was told %v about %s, and the journal says %v", viewer.Name, command.Told, command.ID, status)
			case command.Prompt == "":
			case at == 0 && status == sessionv1.Receipt_STATUS_APPLIED:
				return violation("Once", "%q was applied, and the agent never got it", command.Prompt)
			case at != 0 && status != sessionv1.Receipt_STATUS_APPLIED && status != sessionv1.Receipt_STATUS_UNKNOWN:
				return violation("Once", "the agent got %q, and the journal says %v", command.Prompt, status)
			case at != 0 && at < latest:
				return violation("Once", "%q overtook an earlier prompt of %s", command.Prompt, viewer.Name)
			}
			latest = max(latest, at)
		}
	}
	for prompt := range place {
		return violation("Once", "the agent got %q, which nobody sent", prompt)
	}
	return nil
}

func finalReceipts(journal []*sessionv1.Event) (map[string]sessionv1.Receipt_Status, error) {
	statuses := map[string]sessionv1.Receipt_Status{}
	for _, event := range journal {
		if receipt := event.GetReceipt(); receipt != nil {
			if earlier := statuses[receipt.GetCommandId()]; earlier >= min(receipt.GetStatus(), sessionv1.Receipt_STATUS_APPLIED) {
				return nil, violation("Once", "command %s was %v, then %v", receipt.GetCommandId(), earlier, receipt.GetStatus())
			}
			statuses[receipt.GetCommandId()] = receipt.GetStatus()
		}
	}
	return statuses, nil
}

// Decided checks that each request was resolved exactly once, and that viewers,
// those who answered and the agent all have that one outcome.
func Decided(s Session) error {
	requests := map[string]string{} // id by subject
	resolutions := map[string]*sessionv1.Resolution{}
	for _, event := range s.Journal {
		if request := event.GetRequest(); request != nil {
			requests[request.GetCall().GetSubject()] = request.GetId()
		}
		if resolution := event.GetResolution(); resolution != nil {
			if resolutions[resolution.GetRequestId()] != nil {
				return violation("Decided", "request %s was resolved twice", resolution.GetRequestId())
			}
			resolutions[resolution.GetRequestId()] = resolution
		}
	}
	for _, id := range requests {
		if resolutions[id] == nil {
			return violation("Decided", "request %s was never resolved", id)
		}
	}
	heard := map[string]bool{} // by request id
	for _, input := range s.Inputs {
		if input.Subject == "" {
			continue
		}
		id, journaled := requests[input.Subject]
		if outcome := resolutions[id].GetOutcome(); input.Allowed != (outcome == sessionv1.Resolution_OUTCOME_ALLOWED) {
			return violation("Decided", "%q was %v, and the agent was told allowed=%v", input.Subject, outcome, input.Allowed)
		}
		if journaled && heard[id] {
			return violation("Decided", "the agent got two answers to %q", input.Subject)
		}
		heard[id] = true
	}
	for _, viewer := range s.Viewers {
		if err := agrees(viewer, resolutions, heard); err != nil {
			return err
		}
	}
	return nil
}

func agrees(viewer Viewer, resolutions map[string]*sessionv1.Resolution, heard map[string]bool) error {
	for _, pass := range viewer.Passes {
		for _, sight := range pass.Sights {
			if seen := sight.Resolution; seen != nil && !proto.Equal(seen, resolutions[seen.GetRequestId()]) {
				return violation("Decided", "%s saw {%v}, and the journal has {%v}", viewer.Name, seen, resolutions[seen.GetRequestId()])
			}
		}
	}
	for _, command := range viewer.Sent {
		if command.Request == "" || command.Told != sessionv1.Receipt_STATUS_APPLIED {
			continue
		}
		if winner := resolutions[command.Request].GetCommandId(); winner != command.ID {
			return violation("Decided", "%s was told that answer %s decided request %s, but %q did", viewer.Name, command.ID, command.Request, winner)
		}
		if !heard[command.Request] {
			return violation("Decided", "answer %s was applied, and the agent never got it", command.ID)
		}
	}
	return nil
}

// Unblocked checks that the agent went on working during every fault.
func Unblocked(s Session) error {
	for i, fault := range s.Faults {
		if fault.Rounds == 0 {
			return violation("Unblocked", "the agent stood still during its fault %d (%s)", i+1, fault.Name)
		}
	}
	return nil
}
