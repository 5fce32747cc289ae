package shell

import (
	"fmt"
	"unicode/utf8"
)

// endSize is how much is kept of each end of a command's output.
const endSize = 2 << 20

// ends streams all that is written to it, and keeps the start and the end.
type ends struct {
	stream     func(string)
	head, tail []byte
	total      int64
}

func (e *ends) Write(p []byte) (int, error) {
	e.stream(string(p))
	e.total += int64(len(p))
	room := min(len(p), endSize-len(e.head))
	e.head, e.tail = append(e.head, p[:room]...), append(e.tail, p[room:]...)
	if len(e.tail) > 2*endSize {
		e.tail = append(e.tail[:0], e.tail[len(e.tail)-endSize:]...)
	}
	return len(p), nil
}

func (e *ends) String() string {
	head, tail := e.head, e.tail[max(0, len(e.tail)-endSize):]
	if int64(len(head)+len(tail)) == e.total {
		return string(head) + string(tail)
	}
	// Cut only between characters.
	for range utf8.UTFMax - 1 {
		if last, size := utf8.DecodeLastRune(head); last == utf8.RuneError && size == 1 {
			head = head[:len(head)-1]
		}
		if !utf8.RuneStart(tail[0]) {
			tail = tail[1:]
		}
	}
	return fmt.Sprintf("%s\n[%d bytes of output were not kept]\n%s", head, e.total-int64(len(head)+len(tail)), tail)
}
