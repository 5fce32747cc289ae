package cli

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/perch/perch/internal/tui"
)

// A listFormat prints the rows of a command that lists things.
type listFormat[Row any] struct {
	asJSON bool
	header []string
	cells  func(Row) []string
	// none is said in place of an empty table.
	none string
}

// print prints a table, or a line of JSON a row.
func (f listFormat[Row]) print(a *app, rows []Row) error {
	if f.asJSON {
		return printJSON(a.stdout, rows...)
	}
	if len(rows) == 0 {
		a.say("%s", f.none)
		return nil
	}
	table := [][]string{f.header}
	for _, row := range rows {
		table = append(table, f.cells(row))
	}
	return printTable(a.stdout, table)
}

func printJSON[Row any](w io.Writer, rows ...Row) error {
	out := tui.NewJSONPrinter(w)
	for _, row := range rows {
		out.Value(row)
	}
	return out.Flush()
}

// printTable aligns columns by their width on a terminal, where text/tabwriter
// would count characters.
func printTable(w io.Writer, table [][]string) error {
	widths := map[int]int{}
	for _, row := range table {
		for column := range row {
			row[column] = tui.Line(row[column])
			widths[column] = max(widths[column], ansi.StringWidth(row[column]))
		}
	}
	for _, row := range table {
		var line string
		for column, cell := range row {
			line += cell + strings.Repeat(" ", widths[column]-ansi.StringWidth(cell)+2)
		}
		if _, err := fmt.Fprintln(w, strings.TrimRight(line, " ")); err != nil {
			return err
		}
	}
	return nil
}

// clock shows a time to a person.
func clock(t time.Time) string { return t.Local().Format("2006-01-02 15:04") }

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
