package screen

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/extension"
	gfm "github.com/yuin/goldmark/v2/extension/ast"
	"github.com/yuin/goldmark/v2/parser"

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
	d := document(source)
	return d.blocks(parser.New(parser.WithExtensions(extension.NewTableParser())).Parse(d), width)
}

// A document is the source that a tree's nodes point into.
type document []byte

func (d document) blocks(parent ast.Node, width int) (lines []string) {
	for node := range parent.Children() {
		if len(lines) > 0 && (parent.Kind() != ast.KindListItem || node.(ast.BlockNode).HasBlankPreviousLines()) {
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
	case *ast.Paragraph:
		return wrap(d.inline(node, plain), width)
	case *ast.Heading:
		return wrap(faint.paint(strings.Repeat("#", node.Level))+" "+d.inline(node, bold), width)
	case *ast.Blockquote:
		return indent(faint.paint("▎ "), d.blocks(node, width-2))
	case *ast.ThematicBreak:
		return []string{faint.paint(strings.Repeat("─", narrowest))}
	case *ast.List:
		number := node.Start
		for item := range node.Children() {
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
		return verbatim(plain, node.Value.Str(d), width)
	case *ast.CodeBlock:
		if language, _ := node.Language(d); language == "diff" {
			return indent("  ", patchLines(node.Value.Str(d), width-2))
		}
		return indent("  ", verbatim(cyan, node.Value.Str(d), width-2))
	case *ast.LinkReferenceDefinition:
		return wrap(faint.paint(strings.TrimSpace(fmt.Sprintf("[%s]: %s %s", node.Label.Str(d), node.Destination.Str(d), node.Title.Str(d)))), width)
	}
	return d.blocks(node, width)
}

func (d document) inline(parent ast.Node, with ink) string {
	var out strings.Builder
	for node := range parent.Children() {
		switch node := node.(type) {
		case *ast.Text:
			// A character reference can spell a control.
			out.WriteString(with.paint(tui.Text(node.Value.Value(d))))
			if node.SoftLineBreak() || node.HardLineBreak() {
				out.WriteByte('\n')
			}
		case *ast.CodeSpan:
			out.WriteString((with | cyan).paint(node.Value.Str(d)))
		case *ast.Emphasis:
			out.WriteString(d.inline(node, with|italic))
		case *ast.Strong:
			out.WriteString(d.inline(node, with|bold))
		case *ast.Link:
			out.WriteString(d.inline(node, with) + faint.paint(" ("+node.Destination.Str(d)+")"))
		case *ast.Image:
			out.WriteString("image: " + d.inline(node, with) + faint.paint(" ("+node.Destination.Str(d)+")"))
		case *ast.AutoLink:
			out.WriteString(with.paint(node.Label.Str(d)))
		case *ast.RawHTML:
			out.WriteString(with.paint(node.Value.Str(d)))
		default:
			out.WriteString(d.inline(node, with))
		}
	}
	return out.String()
}

// table aligns the columns if they fit, and otherwise wraps each row as prose.
func (d document) table(table *gfm.Table, width int) (lines []string) {
	header := table.FirstChild()
	var rows [][]string
	widths := make([]int, header.ChildCount())
	add := func(row ast.Node, with ink) {
		var cells []string
		for cell := row.FirstChild(); cell != nil && len(cells) < len(widths); cell = cell.NextSibling() {
			content := expandTabs(d.inline(cell, with))
			widths[len(cells)] = max(widths[len(cells)], ansi.StringWidth(content))
			cells = append(cells, content)
		}
		rows = append(rows, cells)
	}
	add(header, bold)
	if body := header.NextSibling(); body != nil {
		for row := range body.Children() {
			add(row, plain)
		}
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
