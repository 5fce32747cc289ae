package model

import "encoding/json"

// gemini is Google's generateContent API, which Gemini CLI uses.
type gemini struct{}

func (gemini) conversation(body []byte) (conversation []entry) {
	var request struct {
		Contents []struct {
			Role  string
			Parts words
		}
	}
	_ = json.Unmarshal(body, &request)
	for _, content := range request.Contents {
		conversation = append(conversation, entry{model: content.Role == "model", text: string(content.Parts)})
	}
	return conversation
}

func (gemini) shell(command string) Call {
	return Call{"run_shell_command", object{"command": command}}
}

func (gemini) reply(out *stream, step Step) {
	candidate := func(parts ...object) object { return object{"content": object{"role": "model", "parts": parts}} }
	chunk := func(part object) object { return object{"candidates": []object{candidate(part)}} }
	last := candidate(object{"text": step.Text})
	if out.streaming {
		if step.Thinking != "" {
			out.send(chunk(object{"text": step.Thinking, "thought": true}))
		}
		out.text(step, func(word string) object { return chunk(object{"text": word}) })
		for _, call := range step.Calls {
			out.send(chunk(object{"functionCall": object{"name": call.Name, "args": call.Input}}))
		}
		last = candidate(object{"text": ""})
	}
	last["finishReason"] = "STOP"
	if step.CutOff {
		last["finishReason"] = "MAX_TOKENS"
	}
	out.send(object{"candidates": []object{last}, "usageMetadata": object{"promptTokenCount": InputTokens, "candidatesTokenCount": OutputTokens}})
}
