package model

import (
	"encoding/json"
	"io"
	"strings"
)

// responses is OpenAI's Responses API, which Codex uses.
type responses struct{}

func (responses) conversation(body []byte) (conversation []entry) {
	var request struct {
		Input []struct {
			Type, Role string
			Content    words
		}
	}
	_ = json.Unmarshal(body, &request)
	for _, item := range request.Input {
		model := item.Role == "assistant" || item.Type == "reasoning" || strings.HasSuffix(item.Type, "_call")
		conversation = append(conversation, entry{model: model, text: string(item.Content)})
	}
	return conversation
}

func (responses) shell(command string) Call {
	return Call{"exec_command", object{"cmd": command, "sandbox_permissions": "require_escalated", "justification": "It changes files."}}
}

func (responses) reply(out *stream, step Step) {
	id := newID("resp_")
	out.send(object{"type": "response.created", "response": object{"id": id}})
	done := func(item object) { out.send(object{"type": "response.output_item.done", "item": item}) }
	if step.Thinking != "" {
		done(object{"type": "reasoning", "id": newID("rs_"), "summary": []object{{"type": "summary_text", "text": step.Thinking}}})
	}
	if step.Text != "" {
		item := object{"type": "message", "id": newID("msg_"), "role": "assistant", "content": []object{}}
		out.send(object{"type": "response.output_item.added", "item": item})
		out.text(step, func(word string) object {
			return object{"type": "response.output_text.delta", "item_id": item["id"], "delta": word}
		})
		item["content"] = []object{{"type": "output_text", "text": step.Text}}
		done(item)
	}
	for _, call := range step.Calls {
		item := object{"type": "function_call", "id": newID("fc_"), "call_id": newID("call_"), "name": call.Name, "arguments": marshal(call.Input)}
		if namespace, name, ok := strings.Cut(call.Name, "."); ok {
			item["namespace"], item["name"] = namespace, name
		}
		done(item)
	}
	out.send(object{"type": "response.completed", "response": object{"id": id, "usage": object{
		"input_tokens": InputTokens, "output_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens,
	}}})
}

// chat is OpenAI's Chat Completions API, which opencode uses.
type chat struct{}

func (chat) conversation(body []byte) []entry { return chatMessages(body) }

func (chat) shell(command string) Call {
	return Call{"bash", object{"command": command, "description": "Runs a command"}}
}

func (chat) reply(out *stream, step Step) {
	id := newID("chatcmpl-")
	chunk := func(delta object, reason any) object {
		return object{"id": id, "model": out.model, "choices": []object{{"index": 0, "delta": delta, "finish_reason": reason}}}
	}
	if step.Thinking != "" {
		out.send(chunk(object{"reasoning_content": step.Thinking}, nil))
	}
	out.text(step, func(word string) object { return chunk(object{"content": word}, nil) })
	reason := "stop"
	for i, call := range step.Calls {
		reason = "tool_calls"
		out.send(chunk(object{"tool_calls": []object{{
			"index": i, "id": newID("call_"), "type": "function", "function": object{"name": call.Name, "arguments": marshal(call.Input)},
		}}}, nil))
	}
	if step.CutOff {
		reason = "length"
	}
	last := chunk(object{}, reason)
	last["usage"] = object{"prompt_tokens": InputTokens, "completion_tokens": OutputTokens}
	out.send(last)
	_, _ = io.WriteString(out.w, "data: [DONE]\n\n")
}
