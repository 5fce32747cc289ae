package screen

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	gfm "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"github.com/perch/perch/internal/tui"
)

// Some Markdown takes quadratic time to parse, so a text that is longer than
// this, or has a longer line, is shown as it was written.
const (
	maxMarkdown     = 32 << 10
	maxMarkdownLine = 4 << 10
)

// markdown draws an agent's Markdown. It hides nothing: a link shows its
// address, and HTML its source.
func markdown(source string, width int) []string {
	source = tui.Text(source)
	tooLong := func(line string) bool { return len(line) > maxMarkdownLine }
	if len(source) > maxMarkdown || slices.ContainsFunc(strings.Split(source, "\n"), tooLong) {
		return wrap(source, width)
	}
	parser := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser()
	d := document(source)
	return d.blocks(parser.Parse(text.NewReader(d)), width)
}

// A document is the source that a tree's nodes point into.
type document []byte

func (d document) blocks(parent ast.Node, width int) (lines []string) {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		if len(lines) > 0 && (parent.Kind() != ast.KindListItem || node.HasBlankPreviousLines()) {
			lines = append(lines, "")
		}
		lines = append(lines, d.block(node, width)...)
	}
	return lines
}

func (d document) block(node ast.Node, width int) (lines []string) {
	if width < 2*narrowest && (node.Kind() == ast.KindBlockquote || node.Kind() == ast.KindList || node.Kind() == ast.KindListItem) {
		return d.blocks(node, width) // There is no room to nest any deeper.
	}
	switch node := node.(type) {
	case *ast.Paragraph, *ast.TextBlock:
		return wrap(d.inline(node, plain), width)
	case *ast.Heading:
		return wrap(faint.paint(strings.Repeat("#", node.Level))+" "+d.inline(node, bold), width)
	case *ast.Blockquote:
		return indent(faint.paint("▎ "), d.blocks(node, width-2))
	case *ast.ThematicBreak:
		return []string{faint.paint(strings.Repeat("─", narrowest))}
	case *ast.List:
		number := node.Start
		for item := node.FirstChild(); item != nil; item = item.NextSibling() {
			mark := "• "
			if node.IsOrdered() {
				mark = fmt.Sprintf("%d. ", number)
				number++
			}
			under := strings.Repeat(" ", ansi.StringWidth(mark))
			lines = append(lines, hang(mark, under, d.blocks(item, width-len(under)))...)
		}
		return lines
	case *gfm.Table:
		return d.table(node, width)
	case *ast.HTMLBlock:
		source := string(node.Lines().Value(d))
		if node.HasClosure() {
			source += string(node.ClosureLine.Value(d))
		}
		return verbatim(plain, source, width)
	case *ast.FencedCodeBlock:
		if string(node.Language(d)) == "diff" {
			return indent("  ", patchLines(string(node.Lines().Value(d)), width-2))
		}
	}
	return indent("  ", verbatim(cyan, string(node.Lines().Value(d)), width-2))
}

func (d document) inline(parent ast.Node, with ink) string {
	var out strings.Builder
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		switch node := node.(type) {
		case *ast.Text:
			value := string(node.Value(d))
			if !node.IsRaw() {
				// A character reference can spell a control.
				value = tui.Text(string(util.UnescapePunctuations(util.ResolveEntityNames(util.ResolveNumericReferences(node.Value(d))))))
			}
			out.WriteString(with.paint(value))
			if node.SoftLineBreak() || node.HardLineBreak() {
				out.WriteByte('\n')
			}
		case *ast.CodeSpan:
			out.WriteString(d.inline(node, with|cyan))
		case *ast.Emphasis:
			if node.Level == 1 {
				out.WriteString(d.inline(node, with|italic))
			} else {
				out.WriteString(d.inline(node, with|bold))
			}
		case *ast.Link:
			out.WriteString(d.inline(node, with) + faint.paint(" ("+string(node.Destination)+")"))
		case *ast.Image:
			out.WriteString("image: " + d.inline(node, with) + faint.paint(" ("+string(node.Destination)+")"))
		case *ast.AutoLink:
			out.WriteString(with.paint(string(node.Label(d))))
		case *ast.RawHTML:
			out.WriteString(with.paint(string(node.Segments.Value(d))))
		default:
			out.WriteString(d.inline(node, with))
		}
	}
	return out.String()
}

// table aligns the columns if they fit, and otherwise wraps each row as prose.
func (d document) table(table *gfm.Table, width int) (lines []string) {
	var rows [][]string
	widths := make([]int, len(table.Alignments))
	for row, with := table.FirstChild(), bold; row != nil; row, with = row.NextSibling(), plain {
		var cells []string
		for cell := row.FirstChild(); cell != nil && len(cells) < len(widths); cell = cell.NextSibling() {
			content := expandTabs(d.inline(cell, with))
			widths[len(cells)] = max(widths[len(cells)], ansi.StringWidth(content))
			cells = append(cells, content)
		}
		rows = append(rows, cells)
	}
	total := -3
	for _, each := range widths {
		total += each + 3
	}
	for _, cells := range rows {
		if total > width {
			lines = append(lines, hang("• ", "  ", wrap(strings.Join(cells, faint.paint(" │ ")), width-2))...)
			continue
		}
		for at, cell := range cells {
			cells[at] += strings.Repeat(" ", widths[at]-ansi.StringWidth(cell))
		}
		lines = append(lines, strings.Join(cells, faint.paint(" │ ")))
	}
	return lines
}
