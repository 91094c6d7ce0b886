package sweep

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/testkit/proptest"
)

func TestMain(m *testing.M) { proptest.Main(m) }

func read(t *testing.T, content string) (Table, error) {
	path := filepath.Join(t.TempDir(), "table.csv")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return ReadTable(path)
}

func TestTablesAsPeopleSaveThem(t *testing.T) {
	const clean = `{"model":"é","lr":"0,10"} {"model":"a\n\nb","lr":""}`
	for name, c := range map[string]struct{ content, want string }{
		"commas":              {"model,lr\né,\"0,10\"\n\"a\n\nb\",\n", clean},
		"semicolons":          {"model;lr\né;0,10\n\"a\n\nb\";", clean},
		"tabs":                {"model\tlr\né\t0,10\n\"a\n\nb\"\t\n", clean},
		"mark, CRLF, quotes":  {"\ufeff\"model\";\"lr\"\r\né;0,10\r\n\"a\r\n\r\nb\";\r\n", clean},
		"empty rows":          {"\n;\nmodel;lr\n \né;0,10\n;;;\n\"a\n\nb\";\n\n", clean},
		"empty columns":       {";model;lr;;\n;é;0,10;;\n;\"a\n\nb\";;;\n", clean},
		"spaces around names": {"model ; lr\né;0,10\n\"a\n\nb\";\n", clean},
		"comma and space":     {"model, lr\né, \"0,10\"\n\"a\n\nb\", \n", clean},
		"a named separator":   {"sep=;\nmodel;lr\né;0,10\n\"a\n\nb\";\n", clean},
		"UTF-16":              {"\xff\xfea\x00\t\x00b\x00\n\x00\xe9\x00\t\x001\x00", `{"a":"é","b":"1"}`},
		"a comma in a name":   {"w, h;n\n3x4;1\n", `{"w, h":"3x4","n":"1"}`},
		"one column":          {"lr\n0,1\n1e-3\n\"a,b\"\n", `{"lr":"0,1"} {"lr":"1e-3"} {"lr":"a,b"}`},
		"values stay":         {"a,b,c\n007, x ,<&>\n", `{"a":"007","b":" x ","c":"<&>"}`},
		"carriage returns":    {"model;lr\ré;0,10\r\"a\r\rb\";\r", clean},
		"tabs with inches":    {"a\tb\n5\" disk\t\"x\n\"y\" z\t7\"\n", `{"a":"5\" disk","b":"\"x"} {"a":"\"y\" z","b":"7\""}`},
		"tabs with JSON":      {"a\tsize \"\n{\"k\":\"v\"}\t\"w\"\n", `{"a":"{\"k\":\"v\"}","size \"":"\"w\""}`},
		"tabs from Excel":     {"a\tb\n\"5\"\" disk\"\t1\n", `{"a":"5\" disk","b":"1"}`},
		"one column with ;":   {"cmd\ncd a;make\ncd b;make\n", `{"cmd":"cd a;make"} {"cmd":"cd b;make"}`},
		"one column of lists": {"layers\n64;64\n8,8,8\n", `{"layers":"64;64"} {"layers":"8,8,8"}`},
		"one column of JSON":  {"c\n{\"a\":1,\"b\":2}\n", `{"c":"{\"a\":1,\"b\":2}"}`},
		"an apostrophe":       {"a,b\n'--amp,1\n", `{"a":"'--amp","b":"1"}`},
		"a word for no value": {"depth\nNone\n5\n", `{"depth":"None"} {"depth":"5"}`},
		"a word further down": {"gamma\n1\nscale\n2\n", `{"gamma":"1"} {"gamma":"scale"} {"gamma":"2"}`},
		"no rows":             {"a,b\n", ``},
		"nothing":             {",\n", ``},
	} {
		table, err := read(t, c.content)
		if got := bytes.Join(table.Payloads, []byte(" ")); err != nil || string(got) != c.want {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
	}
}

func TestABadTableNamesTheLineAndTheCause(t *testing.T) {
	for _, c := range []struct {
		content string
		line    int
		cause   string
	}{
		{"My sweep\n\nmodel,lr\na,1\n", 3, "if line 1 is a title"},
		{"My sweep\nMarch\nmodel;lr\na;1\n", 3, "if line 1 is a title"},
		{"My sweep\n\"model\";\"lr\"\na;1\n", 2, "if line 1 is a title"},
		{"My sweep, March\nmodel\tlr\na\t1\n", 2, "if line 1 is a title"},
		{"My sweep,,\nmodel,lr,seed\na,1,2\n", 1, "if this line is a title"},
		{"My sweep\nlr\n0.1\n0.01\n", 2, "if line 1 is a title"},
		{"My sweep;;\r\n;;\r\nlr;;\r\n0,1;;\r\n", 3, "if line 1 is a title"},
		{"model,time\n,(s)\na,10\nb,\n", 2, "if it gives units"},
		{"model\ttime\tsize\nname\ts\tGB\na\t10\t1.5\n", 2, "if it gives units"},
		{",model\n0,a\n", 1, "index=False"},
		{"\na,b, a\n1,2,3\n", 2, `columns 1 and 3 are both named "a"`},
		{"a,b\n\"1\n\",2\n3\n", 4, "has 1 field, but the header on line 1 has 2"},
		{"a,b\n1,2\n1,0,5\n", 3, "in quotes"},
		{"a,b\n1,2\nA, B\n", 3, "repeats the header"},
		{"a,b\n1,2\na,b\n", 3, "repeats the header"},
		{"a,b\n1,\"2\n3,4\n", 2, "not closed"},
		{"a,b\n1, \"2\"\n", 2, "quote is misplaced"},
		{"a,b;c\n1,2;3\n", 1, "could be the separator"},
		{"a,b\n1,caf\xe9\n", 2, "UTF-8"},
		{"a\x00,\x00b\x00\n\x00", 1, "UTF-8"},
		{"a\tb\n1\t\"5 disk\n2\t7\"\n", 2, "may be text"},
		{"a,b\n1,2\n\ufeffa,b\n", 3, "repeats the header"},
		{"a,NSD_GPUS\n1,\n2,two\n", 3, `NSD_GPUS is "two"; give a whole number`},
		{"a,nsd_cpus\n1,-1\n", 2, "whole number"},
		{"a,nsd_gpus\n1,0.5\n", 2, "whole number"},
		{"a\n\"" + strings.Repeat("x\n", api.MaxValueBytes/2) + "\"\n", 2, "the limit is 262144"},
	} {
		table, err := read(t, c.content)
		if text := fmt.Sprint(err); !strings.Contains(text, fmt.Sprintf("table.csv, line %d: ", c.line)) ||
			!strings.Contains(text, c.cause) || table.Payloads != nil {
			t.Errorf("%.50q: got %v; want line %d and %q", c.content, err, c.line, c.cause)
		}
	}
}

func TestWhatMayBeAMistakeIsPointedOut(t *testing.T) {
	for content, want := range map[string]string{
		"resnet,0.1\nvit,0.2\n":       "the number 0.1",
		"model,lr\nvit, 0.2\n":        `" 0.2" on line 2`,
		"model,lr\na,1\n# b,2\n":      `even line 3, which starts with "# b"`,
		"model,n\na,1\nTotal,1\n":     "even line 3",
		"| model | lr |\n| a | 1 |\n": "line 1 names one column",
		"model  lr\na      1\n":       "line 1 names one column",
		"model,batch\na,full\nb,32\n": `not for units, though it has "full"`,
		"Runs\n\nmodel\nvit\n":        "an empty line follows",
		"a,b,c\n1,2,3\nBatch 2,,\n":   "even line 3",
		"Runs\na;b\n":                 "not for a title",
	} {
		if table, err := parseTable(content); len(table.Warnings) != 1 || !strings.Contains(table.Warnings[0], want) {
			t.Errorf("%q: got %q, %v", content, table.Warnings, err)
		}
	}
}

func TestAnyValuesComeBack(t *testing.T) {
	aValue := rapid.StringOfN(rapid.RuneFrom([]rune("a1é ,;\t\n\"\\{}")), 0, 5, -1)
	rapid.Check(t, func(t *rapid.T) {
		values := append(rapid.SliceOfN(aValue, 2, 2).Draw(t, "values"), "last")
		var text strings.Builder
		w := csv.NewWriter(&text)
		w.Comma = rapid.RuneFrom([]rune(separators)).Draw(t, "separator")
		_ = w.WriteAll([][]string{{"x", "y", "z"}, values})
		table, err := parseTable(text.String())
		if err != nil {
			t.Fatal(err)
		}
		if row, ok := ParseRow(table.Payloads[0]); !ok || !slices.Equal(row.Values, values) || !slices.Equal(row.Header, table.Header) {
			t.Fatalf("got %q", row)
		}
	})
}

func TestOtherJSONIsNoRow(t *testing.T) {
	for _, payload := range []string{``, `{}`, `{"a"`, `{"a":1}`, `{"a": "1"}`, `{"a":"1"} `, `{"a":"1","a":"2"}`, `{"a":"1","b":{}}`, "{\"a\":\"\xff\"}"} {
		if row, ok := ParseRow([]byte(payload)); ok {
			t.Errorf("%q gave %q", payload, row)
		}
	}
}

func TestResultsKeepEachValueUnderItsName(t *testing.T) {
	headers := map[string]bool{}
	for _, h := range []Header{{"lr", "state"}, {"nsd_state", "lr", "=payload"}} {
		key, _ := h.Meta()
		headers[key] = true
	}
	start := time.Unix(1, 0)
	var got strings.Builder
	err := Results{Keys: headers, Read: storedResult, Tasks: []api.Task{
		{
			Payload: []byte(`{"lr":"-1e-3","state":"-0,5"}`), State: api.Done, Attempt: 1, Result: []byte("a\nb\n"),
			Host: "n1", StartedAt: start, EndedAt: start.Add(1500 * time.Millisecond),
		},
		{Task: 1, Payload: []byte(`{"nsd_state":"x;=1+1","lr":"-1+1","=payload":" @a"}`), State: api.Dead, Attempt: 3, Message: "\"\xff"},
		{Task: 2, Payload: []byte(`{"lr":"1"}`), State: api.Running, Attempt: 1, Host: "n2", StartedAt: start},
	}}.Write(&got)
	const want = `lr,state,nsd_state,'=payload,payload,task,nsd_nsd_state,attempts,host,seconds,result,message
-1e-3,"-0,5",,,,0,done,1,n1,1.500,"a
b",
'-1+1,,"x;=1+1",' @a,,1,dead,3,,,,"""` + "\ufffd" + `"
,,,,"{""lr"":""1""}",2,running,1,n2,,,
`
	if err != nil || got.String() != want {
		t.Errorf("got %v and\n%s", err, &got)
	}
}

func storedResult(task api.Task) []byte { return task.Result }

func TestResultsComeBackToSubmitWithTheirValues(t *testing.T) {
	aValue := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"'", "-", "inf", "=", "＝", "1", " ", "\t", "\r", "a\n", ";", ",", `"`}), 0, 3),
		func(parts []string) string { return strings.Join(parts, "") })
	rapid.Check(t, func(t *rapid.T) {
		row := Row{Header{"-x", "state"}, rapid.SliceOfN(aValue, 2, 2).Draw(t, "values")}
		key, _ := row.Header.Meta()
		var text strings.Builder
		task := api.Task{Payload: row.payload(), State: api.Dead, Message: "50%\r60%"}
		_ = Results{Tasks: []api.Task{task}, Keys: map[string]bool{key: true}, Read: storedResult}.Write(&text)
		table, err := parseTable(text.String())
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := ParseRow(table.Payloads[0]); !slices.Equal(got.Values[:2], row.Values) || !slices.Equal(got.Header[:2], row.Header) {
			t.Fatalf("got %q from %q", got, &text)
		}
	})
	for cell, want := range map[string]string{"-inf": "-inf", "-Infinity": "-Infinity", "--amp": "'--amp", "＝1+1": "'＝1+1", "\u3000＠a": "'\u3000＠a", "-info": "'-info"} {
		if got := guard(cell); got != want {
			t.Errorf("%q is written as %q", cell, got)
		}
	}
}

func TestFieldsOfResults(t *testing.T) {
	var tasks []api.Task
	for i, result := range []string{
		`{"loss": 1e-3, "task": "=x", "all": [1, {"a": 2}], "none": null}`, "\xff\x00", `{"loss": -Infinity, "task": "a NaN", "none": NaN}` + "\n", `{"loss":`, `[1]`,
	} {
		tasks = append(tasks, api.Task{Task: uint64(i), Result: []byte(result)})
	}
	var text strings.Builder
	var warnings []string
	warn := func(warning string) { warnings = append(warnings, warning) }
	_ = Results{Tasks: tasks, Keys: map[string]bool{FieldsKey: true}, Read: storedResult, Warn: warn}.Write(&text)
	if len(warnings) != 1 || !strings.HasSuffix(warnings[0], "task 3") {
		t.Errorf("the warnings are %q", warnings)
	}
	rows, err := csv.NewReader(strings.NewReader(text.String())).ReadAll()
	var got []string
	for _, row := range rows {
		got = append(got, strings.Join(row[8:], "|"))
	}
	want := []string{"loss|result_task|all|none", `1e-3|'=x|[1,{"a":2}]|`, "|||", "-Infinity|a NaN||NaN", "|||", "|||"}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestTablesThatWouldFillMemory(t *testing.T) {
	t.Parallel()
	name := strings.Repeat("n", 200_000)
	for want, content := range map[string]string{
		"line 1: the 20000 rows take over the limit of 256 MiB": name + "\n" + strings.Repeat("1\n", 20_000),
		"line 82: a table may have 16000000 commas":             "a\n" + strings.Repeat(strings.Repeat(",", 200_000)+"\n", 100),
	} {
		if _, err := read(t, content); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %.200v, want %s", err, want)
		}
	}
	if table, err := read(t, name+"\n1\n2\n"); err != nil || len(table.Payloads) != 2 {
		t.Errorf("a long name alone: got %v", err)
	}
}
