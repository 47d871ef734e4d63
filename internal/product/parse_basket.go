package product

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// ParseBasket reads the items of a basket from JSON.
func ParseBasket(body []byte) ([]Adjustment, error) {
	fields, err := parseObject(body)
	if err != nil {
		return nil, err
	}
	var faults FieldErrors
	var objects []jsontext.Value
	for _, field := range fields {
		if field.name != "items" {
			faults.Unknown(field.name, "field", "items")
		} else if json.Unmarshal(field.value, &objects) != nil {
			faults.mistyped(field, "an array")
		}
	}
	if faults.checkBasketSize(len(objects)); faults != nil {
		return nil, faults.Err(Invalid)
	}
	items := make([]Adjustment, len(objects))
	for i, object := range objects {
		items[i] = faults.adjustment(i, object)
	}
	return items, faults.Err(Invalid)
}

func (f *FieldErrors) adjustment(i int, object jsontext.Value) (item Adjustment) {
	fields, err := members(object)
	if err != nil || object.Kind() != '{' {
		f.Add(itemField(i, ""), "must be an object, not "+describe(object))
		return item
	}
	var delta *int64
	for _, field := range fields {
		name := field.name
		switch field.name = itemField(i, "/"+name); name {
		case "id":
			item.ID = f.integer(field)
		case "sku":
			item.SKU = f.text(field)
		case "delta":
			delta = f.integer(field)
		default:
			f.Unknown(field.name, "field", "id", "sku", "delta")
		}
	}
	if assign(&item.Delta, delta); delta == nil {
		f.Add(itemField(i, "/delta"), "is required")
	}
	return item
}
