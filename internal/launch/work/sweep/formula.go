package sweep

import (
	"strings"

	"github.com/nsd/nsd/internal/lazy"
)

var (
	number  = lazy.Regexp(`^ *[-+]?((\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?%?|(?i:inf|infinity|nan)) *$`)
	formula = lazy.Regexp(`^([\s\pZ]*[-+=@－＋＝＠]|[\t\r])`)
)

// isGuarded holds for text that a spreadsheet would run. It holds with any number of
// apostrophes in front too, so that one can always be taken off again.
func isGuarded(cell string) bool {
	cell = strings.TrimLeft(cell, "'")
	return formula().MatchString(cell) && !number().MatchString(cell)
}

func guard(cell string) string {
	if isGuarded(cell) {
		return "'" + cell
	}
	return cell
}

func unguard(cell string) string {
	if strings.HasPrefix(cell, "'") && isGuarded(cell) {
		return cell[1:]
	}
	return cell
}
