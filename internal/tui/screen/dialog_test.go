package screen

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"

	"github.com/perch/perch/client"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

func TestKeysMeantForThePromptBoxNeverAnswer(t *testing.T) {
	for name, c := range map[string]struct {
		act  func(*desk)
		want string
	}{
		"as the dialog appears":    {func(d *desk) { d.emit(permission("a", "ls")); d.keys(tea.KeyTab, "1") }, "1"},
		"after a pause in a draft": {func(d *desk) { d.keys("take "); d.ask(permission("a", "ls")); d.keys("1") }, "take 1"},
		"while a draft is retyped": {func(d *desk) {
			d.keys("x")
			d.ask(permission("a", "ls"))
			d.keys(tea.KeyBackspace, "1")
		}, "1"},
		"a prompt that starts with a number": {func(d *desk) { d.ask(permission("a", "ls")); d.keys("12 more") }, "12 more"},
		"a paste":                            {func(d *desk) { d.ask(permission("a", "ls")); d.update(tea.PasteMsg{Content: "1\r"}, d.now) }, "1\n"},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t)
			c.act(d)
			d.keys(tea.KeyEnter, tea.KeyEnter)
			d.wait(settleTime)
			d.keys(tea.KeyEnter)
			if command := d.only(); command.GetPrompt().GetText() != c.want {
				t.Errorf("sent %v, want the prompt %q", command, c.want)
			}
		})
	}
}

func TestTabAnswersAndKeepsTheDraft(t *testing.T) {
	d := newDesk(t)
	d.keys("half a thought")
	d.ask(permission("a", "ls"))
	d.shows("Press tab to answer")
	d.keys(tea.KeyTab, tea.KeyDown, tea.KeyEnter)
	if answer := d.only().GetAnswer(); answer.GetOptionId() != "once" || answer.GetRequestId() != "a" {
		t.Errorf("sent %v", answer)
	}
	d.shows("> half a thought")
}

func TestAChoiceNeverCarriesOverToTheNextRequest(t *testing.T) {
	d := newDesk(t)
	d.emit(permission("a", "ls"))
	d.ask(permission("b", "rm -r ."))
	d.shows("1 more waiting")
	d.keys("1")
	d.resolve("a")
	d.keys(tea.KeyEnter, "1", tea.KeyEnter)
	d.shows("rm -r .")
	d.sentNothing()
}

func TestDenyWithAReason(t *testing.T) {
	d := newDesk(t)
	d.ask(permission("a", "ls"))
	d.refusal = errors.New("the host said no")
	d.keys("3", tea.KeyEnter, "use 2 spaces", tea.KeyEnter)
	d.shows("the host said no", "> use 2 spaces")
	if answer := d.only().GetAnswer(); answer.GetOptionId() != "no" || answer.GetMessage() != "use 2 spaces" {
		t.Errorf("sent %v", answer)
	}
	// Somebody else answers first: the reason is kept, and not sent as a prompt.
	d.resolve("a")
	d.keys(tea.KeyEnter)
	d.shows("> use 2 spaces")
	d.sentNothing()
}

func TestNoReasonIsAskedForThatTheAgentWouldNotGet(t *testing.T) {
	d := newDesk(t)
	d.describe(func(s *sessionv1.State) { s.Agent.Capabilities = nil })
	d.ask(permission("a", "ls"))
	d.keys("3", tea.KeyEnter)
	d.lacks("tell the agent why")
	if answer := d.only().GetAnswer(); answer.GetOptionId() != "no" {
		t.Errorf("sent %v", answer)
	}
}

func TestAnEditedCallIsHeadedByWhatRan(t *testing.T) {
	d := newDesk(t)
	asked := permission("a", "make")
	asked.GetRequest().Call.Id = "c"
	d.emit(&sessionv1.Event{Body: &sessionv1.Event_ToolCall{ToolCall: asked.GetRequest().GetCall()}})
	d.ask(asked)
	d.shows("Bash make")
	d.emit(&sessionv1.Event{Body: &sessionv1.Event_Resolution{Resolution: &sessionv1.Resolution{
		RequestId: "a", Outcome: sessionv1.Resolution_OUTCOME_ALLOWED, EditedInputJson: `{"command":"ls -l"}`,
	}}})
	d.shows("Bash (edited) ls -l", "allowed, edited to ls -l", "in place of make")
	d.lacks("Bash make")
}

func TestTheHostsKeyboardSteersAnOutboundOnlySession(t *testing.T) {
	d := newDesk(t)
	d.source.hosting = true
	d.describe(func(s *sessionv1.State) { s.OutboundOnly = true })
	d.keys("ls", tea.KeyEnter)
	if command := d.only(); command.GetPrompt().GetText() != "ls" {
		t.Errorf("sent %v", command)
	}
}

func TestAMaskedRequestIsFetchedWholeBeforeItIsEdited(t *testing.T) {
	d := newDesk(t)
	masked := permission("a", "login ****")
	masked.Masked, masked.Shortened, d.whole = true, true, permission("a", "login hunter2")
	d.ask(masked)
	d.shows("Masked", "Shortened", "4. Show the whole request")
	d.lacks("Edit")
	d.keys("4", tea.KeyEnter)
	d.lacks("Masked", "Shortened")
	d.keys("4", tea.KeyEnter, " -v", tea.KeyEnter)
	answer := d.only().GetAnswer()
	if want := `{"command":"login hunter2 -v","timeout":9007199254740993}`; answer.GetEditedInputJson() != want || answer.GetOptionId() != "once" {
		t.Errorf("sent %v, want the input %s", answer, want)
	}
	if !bytes.Equal(answer.GetDigest(), client.Digest(d.whole.GetRequest())) {
		t.Error("the digest is not that of the request shown")
	}
}

func TestQuestions(t *testing.T) {
	d := newDesk(t)
	var choices []*sessionv1.Question_Choice
	for i := range 30 {
		choices = append(choices, &sessionv1.Question_Choice{Label: fmt.Sprint("c", i+1)})
	}
	d.ask(asking(&sessionv1.Request{Id: "q", Kind: sessionv1.Request_KIND_QUESTION, Questions: []*sessionv1.Question{
		{Text: "Which one?", Choices: choices}, {Text: "Which ones?", Choices: choices[:3], Multiple: true}, {Text: "Why?"},
	}}))
	d.keys("27")
	d.shows("Question 1 of 3", "Which one?", "❯ 27. c27")
	d.keys(tea.KeyEnter, "1", tea.KeyEnter, "2", tea.KeyEnter, "3", tea.KeyEnter, "2", tea.KeyEnter)
	d.shows("[x] c1", "[ ] c2")
	d.keys("5", tea.KeyEnter, "1", tea.KeyEnter, "because", tea.KeyEnter)
	d.shows("Send these answers?", "Which ones? c1, c3")
	d.keys("1", tea.KeyEnter)
	var got []string
	for _, selection := range d.only().GetAnswer().GetSelections() {
		got = append(got, strings.Join(selection.GetValues(), "+"))
	}
	if want := "[c27 c1+c3 because]"; fmt.Sprint(got) != want {
		t.Errorf("answered %v, want %s", got, want)
	}
}

func TestUnknownToolsAndKinds(t *testing.T) {
	d := newDesk(t)
	d.ask(asking(&sessionv1.Request{Id: "a", Call: &sessionv1.ToolCall{Name: "launch", Subject: "rocket", InputJson: `{"at":"moon"}`}}))
	d.shows("Allow launch?", "rocket", `"at": "moon"`, "1. Allow")
	d.resolve("a")
	d.ask(asking(&sessionv1.Request{Id: "b", Kind: 99, Text: "Sign here"}))
	d.shows("Sign here", "can only decline", "1. Deny")
	d.lacks("Allow")
}

func TestEveryLineOfALongRequestCanBeRead(t *testing.T) {
	d := newDesk(t)
	var command, seen string
	for i := range 100 {
		command += fmt.Sprintf("step %d;\n", i)
	}
	d.ask(permission("a", command))
	d.shows("more lines: pgdown", "3. Deny")
	for range 20 {
		seen += d.screen()
		d.keys(tea.KeyPgDown)
	}
	for line := range strings.Lines(command) {
		if !strings.Contains(seen, line) {
			t.Fatalf("paging skipped %q", line)
		}
	}
	d.lacks("more lines")
}

func TestControlsFollowRoleAndMode(t *testing.T) {
	for name, c := range map[string]struct {
		role         relayv1.Role
		state        func(*sessionv1.State)
		shows, lacks []string
		silent       bool
	}{
		"viewer-only": {relayv1.Role_ROLE_VIEW, func(*sessionv1.State) {}, []string{"Viewer-only"}, []string{"1. Allow", "Say something", "interrupt"}, true},
		"outbound-only": {relayv1.Role_ROLE_OWNER, func(s *sessionv1.State) { s.OutboundOnly = true },
			[]string{"Outbound-only"}, []string{"1. Allow", "Say something", "interrupt"}, true},
		"prompt":  {relayv1.Role_ROLE_PROMPT, func(*sessionv1.State) {}, []string{"approve role", "Say something"}, []string{"1. Allow"}, false},
		"approve": {relayv1.Role_ROLE_APPROVE, func(*sessionv1.State) {}, []string{"1. Allow", "2. Deny"}, []string{"Always", "Edit"}, false},
		"a limited agent": {relayv1.Role_ROLE_OWNER, func(s *sessionv1.State) { s.Agent = &sessionv1.Agent{Limitations: []string{"It is old."}} },
			[]string{"2. Always", "takes no prompts", "It is old."}, []string{"Edit", "interrupt"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t)
			d.role = c.role
			d.describe(c.state)
			d.ask(permission("a", "make all"))
			d.shows(append(c.shows, "make all")...)
			d.lacks(c.lacks...)
			if d.keys(tea.KeyTab, "1", tea.KeyEnter, tea.KeyEscape); c.silent {
				d.sentNothing()
			}
		})
	}
}

func TestAPlanIsReadWholeThenAcceptedOrSentBack(t *testing.T) {
	plan := "## Fix the rounding\n\n" + strings.Repeat("- Round in `total`\n", 30) + "- Add a **test**"
	d := newDesk(t)
	d.ask(asking(&sessionv1.Request{Id: "first", Kind: sessionv1.Request_KIND_PLAN, Text: plan}))
	d.shows("Go ahead with this plan?", "┃ ## Fix the rounding", "┃ • Round in total", "more lines: pgdown")
	d.lacks("┃ • Add a test", "Edit, then allow")
	d.keys(tea.KeyPgDown, tea.KeyPgDown, tea.KeyPgDown)
	d.shows("┃ • Add a test")
	d.keys("3", tea.KeyEnter, "keep cents", tea.KeyEnter)
	if answer := d.only().GetAnswer(); answer.GetRequestId() != "first" || answer.GetOptionId() != "no" || answer.GetMessage() != "keep cents" {
		t.Errorf("sent %v", answer)
	}
	d.resolve("first")
	second := asking(&sessionv1.Request{Id: "second", Kind: sessionv1.Request_KIND_PLAN, Text: "Keep cents"})
	d.ask(second)
	d.keys("1", tea.KeyEnter)
	if answer := d.only().GetAnswer(); answer.GetOptionId() != "once" || !bytes.Equal(answer.GetDigest(), client.Digest(second.GetRequest())) {
		t.Errorf("sent %v", answer)
	}
}
