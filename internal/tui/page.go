package tui

import (
	"bufio"
	"strings"
)

// A look is how one kind of block is drawn. Only Perch writes in the first
// column, so no text can pass itself off as a prompt or a request.
type look struct {
	first, rest string // what stands before the first line, and before the others
	ink         ink
}

// nested returns the look for a subagent's version of a block.
func (l look) nested() look { return look{"  ┆ " + l.first, "  ┆ " + l.rest, l.ink} }

// A page is an append-only output, written a block at a time. A block may come
// in pieces.
type page struct {
	out     *bufio.Writer
	style   Style
	look    look
	started bool // the current block has a line
	midLine bool
}

func (p *page) begin(with look) {
	if p.midLine {
		p.out.WriteByte('\n')
	}
	p.look, p.started, p.midLine = with, false, false
}

// write adds text, already inert, to the current block.
func (p *page) write(text string) {
	for line := range strings.Lines(text) {
		line, ended := strings.CutSuffix(line, "\n")
		switch {
		case p.midLine:
		case p.started:
			line = p.look.rest + line
		default:
			line = p.look.first + line
		}
		p.out.WriteString(p.style.paint(p.look.ink, line))
		if ended {
			p.out.WriteByte('\n')
		}
		p.started, p.midLine = true, !ended
	}
}

func (p *page) block(with look, text string) {
	p.begin(with)
	p.write(text)
	p.begin(with)
}
