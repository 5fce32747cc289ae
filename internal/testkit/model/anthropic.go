package model

// anthropic is the Messages API, which Claude Code uses.
type anthropic struct{}

func (anthropic) conversation(body []byte) []entry { return chatMessages(body) }

func (anthropic) shell(command string) Call { return Call{"Bash", object{"command": command}} }

func (anthropic) reply(out *stream, step Step) {
	message := object{
		"id": newID("msg_"), "type": "message", "role": "assistant", "model": out.model, "content": []object{},
		"usage": object{"input_tokens": InputTokens, "output_tokens": 1},
	}
	if !out.streaming {
		message["content"], message["stop_reason"] = []object{{"type": "text", "text": step.Text}}, "end_turn"
		out.send(message)
		return
	}
	out.send(object{"type": "message_start", "message": message})

	index := 0
	delta := func(delta object) object {
		return object{"type": "content_block_delta", "index": index, "delta": delta}
	}
	block := func(start object, fill func()) {
		out.send(object{"type": "content_block_start", "index": index, "content_block": start})
		fill()
		out.send(object{"type": "content_block_stop", "index": index})
		index++
	}
	if step.Thinking != "" {
		block(object{"type": "thinking", "thinking": ""}, func() {
			out.send(delta(object{"type": "thinking_delta", "thinking": step.Thinking}))
			out.send(delta(object{"type": "signature_delta", "signature": "c2lnbmVk"}))
		})
	}
	if step.Text != "" {
		block(object{"type": "text", "text": ""}, func() {
			out.text(step, func(word string) object { return delta(object{"type": "text_delta", "text": word}) })
		})
	}
	reason := "end_turn"
	for _, call := range step.Calls {
		reason = "tool_use"
		block(object{"type": "tool_use", "id": newID("toolu_"), "name": call.Name, "input": object{}}, func() {
			out.send(delta(object{"type": "input_json_delta", "partial_json": marshal(call.Input)}))
		})
	}
	if step.CutOff {
		reason = "max_tokens"
	}
	out.send(object{"type": "message_delta", "delta": object{"stop_reason": reason}, "usage": object{"output_tokens": OutputTokens}})
	out.send(object{"type": "message_stop"})
}
