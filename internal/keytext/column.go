package keytext

import (
	"database/sql"
	"database/sql/driver"
	"fmt"
	"reflect"
	"slices"
	"time"
)

// A column converts between a value and what a database prints for it.
type column struct {
	texts func(reflect.Value) []string
	parse func(into reflect.Value, text string) error
}

var timeType = reflect.TypeFor[time.Time]()

func isTime(t reflect.Type) bool { return t.Kind() == reflect.Struct && t.ConvertibleTo(timeType) }

func timeOf(v reflect.Value) time.Time { return v.Convert(timeType).Interface().(time.Time) }

func setTime(v reflect.Value, t time.Time) { v.Set(reflect.ValueOf(t).Convert(v.Type())) }

func columnOf(t reflect.Type) (column, bool) {
	switch {
	case isTime(t):
		return column{
			texts: func(v reflect.Value) []string { return timeTexts(timeOf(v)) },
			parse: func(v reflect.Value, text string) error {
				t, err := parseTime(text)
				setTime(v, t)
				return err
			},
		}, true
	case isNullable(t):
		return column{nullableTexts, parseNullable}, true
	}
	s, ok := scalarOf(t)
	return column{func(v reflect.Value) []string { return []string{s.format(v)} }, s.parse}, ok
}

// timeTexts returns what a driver stores of t in a timestamptz, a timestamp and a date.
func timeTexts(t time.Time) []string {
	_, offset := t.Zone()
	instant := t.UTC().Truncate(time.Microsecond)
	wall := instant.Add(time.Duration(offset) * time.Second)
	var texts []string
	for _, each := range []time.Time{instant, wall, wall.Truncate(24 * time.Hour)} {
		if text := each.Format(time.RFC3339Nano); !slices.Contains(texts, text) {
			texts = append(texts, text)
		}
	}
	return texts
}

// parseTime reads RFC 3339, and SQL's text for a date and a timestamp with or without a zone.
func parseTime(text string) (t time.Time, err error) {
	for _, layout := range []string{time.RFC3339, time.DateOnly, time.DateTime, time.DateTime + "Z07", time.DateTime + "Z07:00", time.DateTime + "Z07:00:00", "2006-01-02T15:04:05"} {
		if t, err = time.Parse(layout, text); err == nil {
			break
		}
	}
	return t.UTC(), err
}

// nullable is a type such as sql.NullString or pgtype.Date.
type nullable interface {
	driver.Valuer
	sql.Scanner
}

func isNullable(t reflect.Type) bool {
	if t.Kind() != reflect.Struct || !implements[nullable](t) {
		return false
	}
	_, ok := t.FieldByName("Valid")
	return ok
}

func nullableTexts(v reflect.Value) []string {
	value, _ := v.Addr().Interface().(nullable).Value() // What a driver cannot send is in no column, like NULL.
	switch value := value.(type) {
	case nil:
		return []string{""}
	case time.Time:
		return timeTexts(value)
	case []byte:
		return []string{string(value)}
	default:
		return []string{fmt.Sprint(value)}
	}
}

func parseNullable(v reflect.Value, text string) error {
	into := v.Addr().Interface().(nullable)
	if isTime(v.Field(0).Type()) {
		if t, err := parseTime(text); err == nil {
			return into.Scan(t)
		}
	}
	err := into.Scan(text)
	if err != nil && text == "" {
		v.SetZero()
		return nil
	}
	return err
}
