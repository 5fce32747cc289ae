package screen

import (
	"encoding/json"
	"errors"

	"github.com/perch/perch/internal/tui"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// editCommand returns a call's command, and how to make the input that has
// another in its place and is otherwise the same.
func editCommand(call *sessionv1.ToolCall) (command string, with func(string) string, err error) {
	command = call.GetSubject()
	if !editable(command) || tui.Command(command) != command {
		return "", nil, errors.New("this command is too long to edit here, or has tabs or hidden characters; deny it and say what to run")
	}
	var input map[string]json.RawMessage
	var value string
	if json.Unmarshal([]byte(call.GetInputJson()), &input) != nil || json.Unmarshal(input["command"], &value) != nil || value != command {
		return "", nil, errors.New("this tool's input has no command to edit; deny it and say what to run")
	}
	return command, func(edited string) string {
		// Neither a string nor JSON that has just been parsed can fail to encode.
		input["command"], _ = json.Marshal(edited)
		encoded, _ := json.Marshal(input)
		return string(encoded)
	}, nil
}
