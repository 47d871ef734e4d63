package torture

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"example.com/shelflife/internal/lab/torture/history"
	"example.com/shelflife/internal/testkit/rig"
)

func itemJSON(id int64) string {
	return fmt.Sprintf(`{"id": %d, "version": 2, "price_minor": 30, "name": %q}`, id, nameAt(30))
}

func answerOf(format string, items ...int64) answer {
	var texts []any
	for _, id := range items {
		texts = append(texts, itemJSON(id))
	}
	return answer{rig.Response{Status: http.StatusOK, Header: http.Header{"Etag": {`"2"`}}, Body: fmt.Sprintf(format, texts...)}}
}

func TestFlawedAnswers(t *testing.T) {
	get := history.Op{Kind: history.Get, Row: history.Row{ID: 7}}
	if op := answerOf("%s", 7).product(get); op.Flaw != "" || op.Row != (history.Row{ID: 7, Version: 2, Price: 30}) {
		t.Errorf("a sound answer: %+v", op)
	}
	for name, op := range map[string]history.Op{
		"another product":      answerOf("%s", 8).product(get),
		"no JSON":              answerOf("%.20s", 7).product(get),
		"another ETag":         answerOf(`{"id": 7, "version": 3, "price_minor": 30, "name": "Priced at 30"}`).product(get),
		"a mix of two writes":  answerOf(`{"id": 7, "version": 2, "price_minor": 30, "name": "Priced at 29"}`).product(get),
		"a batch with too few": answerOf(`{"items": [%s], "missing": []}`, 7).batch(history.Op{}, []int64{7, 8})[0],
	} {
		if op.Flaw == "" {
			t.Errorf("%s: no flaw in %+v", name, op)
		}
	}
}

func TestWhatAPageLeavesOutIsSeenAsAbsent(t *testing.T) {
	known := []int64{1, 2, 3, 4, 5}
	for name, test := range map[string]struct {
		ops  []history.Op
		want []int64
	}{
		"a batch":       {answerOf(`{"items": [%s], "missing": [1]}`, 2).batch(history.Op{}, []int64{1, 2}), []int64{1}},
		"a first page":  {answerOf(`{"items": [%s, %s], "next_cursor": "x"}`, 4, 2).list(history.Op{}, known), []int64{3, 5}},
		"the only page": {answerOf(`{"items": [%s, %s], "next_cursor": null}`, 4, 2).list(history.Op{}, known), []int64{1, 3, 5}},
	} {
		var absent []int64
		for _, op := range test.ops {
			if op.Version == history.Absent {
				absent = append(absent, op.ID)
			}
		}
		if !slices.Equal(absent, test.want) {
			t.Errorf("%s: saw %v as absent, want %v", name, absent, test.want)
		}
	}
}
