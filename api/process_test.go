package api_test

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/nsd/nsd/api"
)

func ExampleProcessName() {
	worker := api.ProcessName{Cell: 0, Job: 3, Vpid: 7}
	wholeJob, _ := api.ParseProcessName("0.3.*")
	other, _ := api.ParseProcessName("0.3.10")

	fmt.Println(worker, worker.Match(wholeJob, api.AllFields))
	fmt.Println(worker.Match(other, api.AllFields), worker.Match(other, api.CellField|api.JobField))
	fmt.Println(worker.Compare(other, api.AllFields))
	// Output:
	// 0.3.7 true
	// false true
	// -1
}

func parse(t *testing.T, s string) (name api.ProcessName) {
	t.Helper()
	if err := name.UnmarshalText([]byte(s)); err != nil {
		t.Fatal(err)
	}
	return name
}

func TestProcessNamesAreOrdered(t *testing.T) {
	rising := strings.Fields("0.0.0 0.0.9 0.0.10 0.0.2147483646 0.0.$ 0.0.* 0.1.0 0.*.0 1.0.0 $.0.0 *.*.*")
	for i, a := range rising {
		for j, b := range rising {
			if got := parse(t, a).Compare(parse(t, b), api.AllFields); got != cmp.Compare(i, j) {
				t.Errorf("%s compared to %s is %d", a, b, got)
			}
		}
	}
}

func TestOnlyChosenFieldsCount(t *testing.T) {
	base := parse(t, "1.2.3")
	for field, form := range map[api.Fields]string{api.CellField: "%s.2.3", api.JobField: "1.%s.3", api.VpidField: "1.2.%s"} {
		for on := range api.AllFields + 1 {
			for _, value := range []string{"9", "$", "*"} {
				other, ignored := parse(t, fmt.Sprintf(form, value)), on&field == 0
				match := ignored || value == "*"
				if base.Match(other, on) != match || other.Match(base, on) != match || (base.Compare(other, on) == 0) != ignored {
					t.Errorf("%v against %v on %03b is wrong", base, other, on)
				}
			}
		}
	}
}

// FuzzProcessName holds the parser to the grammar, and each name to one spelling.
func FuzzProcessName(f *testing.F) {
	for _, s := range []string{
		"0.3.7", "*.$.2147483646", "0.0.2147483647", "0.0.4294967295", "0.0.4294967296",
		"", "..", "1.2", "1.2.3.4", "01.2.3", "+1.2.3", "-1.2.3", "1_0.2.3", "1.2.3\n", "**.1.1", "١.2.3",
	} {
		f.Add(s)
	}
	field := regexp.MustCompile(`^(\*|\$|0|[1-9][0-9]{0,9})$`)
	f.Fuzz(func(t *testing.T, s string) {
		valid := strings.Count(s, ".") == 2
		for part := range strings.SplitSeq(s, ".") {
			valid = valid && field.MatchString(part) && (len(part) < 10 || part <= "2147483646")
		}
		name, err := api.ParseProcessName(s)
		text, _ := name.MarshalText()
		if valid && (err != nil || string(text) != s) || !valid && !errors.Is(err, api.BadRequest) {
			t.Fatalf("ParseProcessName(%q) = %v, %v", s, name, err)
		}
	})
}
