package app_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"example.com/shelflife/internal/app/apptest"
	"example.com/shelflife/internal/httpapi/apitest"
	"example.com/shelflife/internal/testkit"
)

// A probe is a request to a catalog that has the products 1 and 2, each with 5 in stock.
type probe struct{ method, path, body string }

var (
	probeCreate = probe{"POST", "/products", `{"sku":"new","name":"jug","price_minor":300,"currency":"USD"}`}
	probeTwin   = probe{"POST", "/products", `{"sku":"1","name":"jug","price_minor":300,"currency":"USD"}`}
	probePatch  = probe{"PATCH", "/products/1", `{"name":"jug","price_minor":70000}`}
	probeAdjust = probe{"POST", "/products/1/stock-adjustments", `{"delta":-1}`}
	probeBasket = probe{"POST", "/stock-adjustments", `{"items":[{"sku":"2","delta":-1},{"id":1,"delta":-1}]}`}
	probeDelete = probe{"DELETE", "/products/1", ""}
	probeRead   = probe{"GET", "/products/1", ""}
	probeBatch  = probe{"GET", "/products?ids=1,2", ""}
	probeList   = probe{"GET", "/products?sort=price", ""}
	probePut    = probe{"PUT", "/products/by-sku/1", `{"name":"jug","price_minor":70000,"currency":"USD"}`}
	probeSKU    = probe{"GET", "/products/by-sku/1", ""}
	probeShelf  = probe{"GET", "/categories/mugs/products?sort=price", ""}
	probeMenu   = probe{"GET", "/categories", ""}
)

type outcome struct {
	probe
	status int
	text   string
}

func each(status int, text string, probes ...probe) (all []outcome) {
	for _, p := range probes {
		all = append(all, outcome{p, status, text})
	}
	return all
}

func ownersTrigger(when, body string) string {
	return `CREATE FUNCTION theirs() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN ` + body + `; END $$;
		CREATE TRIGGER theirs ` + when + ` ON products FOR EACH ROW EXECUTE FUNCTION theirs()`
}

func TestOwnersChangesGiveTrueAnswers(t *testing.T) {
	t.Parallel()
	const forcePolicies = `ALTER TABLE products ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY; CREATE POLICY reads ON products FOR SELECT USING (true);`
	const overruled = "a trigger, rule or policy"
	updates := []probe{probePatch, probeAdjust, probeBasket}
	writes := append([]probe{probeCreate, probePut, probeDelete}, updates...)
	all := append([]probe{probeRead, probeBatch, probeList, probeSKU, probeShelf}, writes...)
	unharmed := []outcome{
		{probeRead, 200, `"price_minor":100,`}, {probeBatch, 200, `"sku":"2"`}, {probeList, 200, `"sku":"2"`},
		{probeSKU, 200, `"sku":"1"`}, {probeShelf, 200, `"sku":"2"`}, {probeMenu, 200, `"products":2`},
		{probeCreate, 201, `"sku":"new"`}, {probeTwin, 409, `"existing_id":1`},
		{probeAdjust, 200, `"stock":4,`}, {probeBasket, 200, `"stock":3,`}, {probePatch, 200, `"price_minor":70000,`},
		{probeRead, 200, `"version":6,`}, {probeDelete, 204, ""}, {probeRead, 404, ""},
	}
	for name, tc := range map[string]struct {
		change string
		want   []outcome
	}{
		"a trigger skips":    {ownersTrigger("BEFORE INSERT OR UPDATE OR DELETE", "RETURN NULL"), each(409, overruled, writes...)},
		"a trigger undoes":   {ownersTrigger("BEFORE UPDATE", "RETURN OLD"), each(409, overruled, updates...)},
		"a trigger fails":    {ownersTrigger("BEFORE INSERT OR UPDATE OR DELETE", "PERFORM 1/0"), each(409, "refused", writes...)},
		"a trigger restocks": {ownersTrigger("BEFORE UPDATE", "NEW.stock := 5; RETURN NEW"), each(409, "another stock", probeAdjust, probeBasket)},
		"a trigger hides instead of deleting": {
			ownersTrigger("BEFORE DELETE", "UPDATE products SET active = false WHERE id = OLD.id; RETURN NULL"), each(409, overruled, probeDelete)},
		"a trigger rewrites": {ownersTrigger("BEFORE INSERT OR UPDATE", "NEW.sku := upper(NEW.sku); NEW.name := upper(NEW.name); RETURN NEW"),
			[]outcome{{probeCreate, 201, `"sku":"NEW"`}, {probeCreate, 409, "products_sku_key"}, {probePatch, 200, `"JUG"`}, {probeRead, 200, `"JUG"`}}},
		"a trigger writes again": {ownersTrigger("AFTER INSERT OR UPDATE", "UPDATE products SET description = 'seen' WHERE id = NEW.id AND description = ''; RETURN NULL"),
			[]outcome{{probeCreate, 201, `"seen"`}, {probePatch, 200, `"version":5,`}, {probeRead, 200, `"version":5,`}}},
		"rules do nothing instead": {`CREATE RULE i AS ON INSERT TO products DO INSTEAD NOTHING; CREATE RULE u AS ON UPDATE TO products DO INSTEAD NOTHING;
			CREATE RULE d AS ON DELETE TO products DO INSTEAD NOTHING`, each(409, "rule", writes...)},
		"rules keep a log": {`CREATE TABLE log (sku text); CREATE RULE i AS ON INSERT TO products DO ALSO INSERT INTO log VALUES (NEW.sku);
			CREATE RULE d AS ON DELETE TO products DO ALSO INSERT INTO log VALUES (OLD.sku)`, unharmed},
		"a policy allows only reads": {forcePolicies, each(409, "policy", writes...)},
		"a policy forbids deletes":   {forcePolicies + `CREATE POLICY edits ON products FOR UPDATE USING (true)`, each(409, overruled, probeDelete)},
		"a column is added":          {`ALTER TABLE products ADD COLUMN title text DEFAULT 'x', ADD COLUMN price int`, unharmed},
		"a required column is added": {`ALTER TABLE products ADD aisle int NOT NULL DEFAULT 1; ALTER TABLE products ALTER aisle DROP DEFAULT`, each(409, "aisle", probeCreate)},
		"our constraint, trigger go": {`ALTER TABLE products DROP CONSTRAINT products_sku_key; DROP TRIGGER raise_version ON products`, unharmed},
		"a column is narrowed": {`ALTER TABLE products ALTER price_minor TYPE smallint`, append(each(409, "type", probePatch),
			outcome{probe{"GET", "/products?max_price=70000", ""}, 200, `"sku":"2"`},
			outcome{probe{"GET", "/categories/mugs/products?sort=price&cursor=" + base64.RawURLEncoding.EncodeToString([]byte(`{"s":"price","i":1,"p":70000}`)), ""}, 200, `"items":[]`})},
		"active becomes a number": {`ALTER TABLE products ALTER active DROP DEFAULT, ALTER active TYPE int USING active::int`,
			append(each(200, `"sku":"2"`, probe{"GET", "/products?active=true", ""}, probeShelf), outcome{probeMenu, 200, `"products":2`})},
		"a column is dropped":         {`ALTER TABLE products DROP description`, each(503, "description", all...)},
		"a column is renamed":         {`ALTER TABLE products RENAME stock TO on_hand`, each(503, "stock", all...)},
		"the table is dropped":        {`DROP TABLE products`, each(503, "does not exist", append(all, probeMenu)...)},
		"the rights are revoked":      {`REVOKE ALL ON products FROM CURRENT_USER`, each(503, "permission denied", all...)},
		"the right to delete is gone": {`REVOKE DELETE ON products FROM CURRENT_USER`, []outcome{{probeDelete, 503, "permission denied"}, {probePatch, 200, ""}}},
		"columns are retyped": {`ALTER TABLE products DROP CONSTRAINT products_attributes_check, DROP CONSTRAINT products_images_check,
			ALTER price_minor TYPE numeric(12, 2), ALTER stock TYPE int, ALTER attributes TYPE jsonb,
			ALTER description TYPE varchar(500), ALTER currency TYPE text COLLATE "und-x-icu", ALTER images TYPE varchar[] USING '{}'`, unharmed},
		"a price has a fraction": {`ALTER TABLE products ALTER price_minor TYPE numeric USING price_minor / 3.0`, each(503, "price_minor of product", probeRead, probeList, probeSKU, probeShelf, probeAdjust)},
		"a price is NULL": {`ALTER TABLE products ALTER price_minor DROP NOT NULL; UPDATE products SET price_minor = NULL WHERE id = 1`,
			each(503, "price_minor of product 1", probeRead, probeList, probeSKU, probeShelf, probeAdjust)},
		"optional fields are NULL": {`ALTER TABLE products ALTER description DROP NOT NULL, ALTER images DROP NOT NULL, ALTER attributes DROP NOT NULL, ALTER stock DROP NOT NULL;
			UPDATE products SET (description, images, attributes, stock) = (NULL, NULL, NULL, NULL)`,
			[]outcome{{probeRead, 200, `"stock":0,"active":true,"images":[],"attributes":{}`}, {probeAdjust, 409, `"available":0`}, {probePatch, 200, `"description":""`}}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, owner, client := serveAsOwner(t)
			exec(t, owner, tc.change)
			snapshot := func() string {
				if strings.HasPrefix(tc.change, "DROP TABLE") {
					return ""
				}
				return testkit.Query[string](w, `SELECT coalesce(string_agg(p::text, '' ORDER BY id), '') FROM products p`)
			}
			for _, want := range tc.want {
				before := snapshot()
				client.Do(t, want.method, want.path, want.body).Want(want.status, want.text)
				if want.status >= 400 && snapshot() != before {
					t.Errorf("%s %s was refused, and changed the table", want.method, want.path)
				}
			}
		})
	}
}

// serveAsOwner returns a catalog whose role is no superuser, and whose connections have prepared their statements.
// The products 1 and 2 are at version 3, and not cached.
func serveAsOwner(t *testing.T) (w *testkit.World, ownerURL string, client *apitest.Client) {
	t.Helper()
	w = testkit.Plain(t)
	config := apptest.ConfigOf(w)
	ownerURL = w.AsOwner(w.PrimaryURL)
	config.DatabaseURL, config.DatabaseReplicaURL = ownerURL+"&pool_max_conns=4", ""
	config.NearCacheTTL = 0 // so that the owner's change shows at once
	client = apptest.Serve(t, config)
	for id := 1; id <= 2; id++ {
		path := fmt.Sprint("/products/", id)
		client.Do(t, "POST", "/products", fmt.Sprintf(`{"sku":"%d","name":"mug","category":"mugs","price_minor":100,"currency":"USD"}`, id)).Want(201)
		client.Get(t, probeBatch.path).Want(200)
		client.Do(t, "PATCH", path, `{"stock":4}`).Want(200)
		client.Get(t, path).Want(200)
		client.Get(t, probeList.path).Want(200)
	}
	client.Do(t, "POST", "/stock-adjustments", `{"items":[{"sku":"2","delta":1},{"id":1,"delta":1}]}`).Want(200)
	return w, ownerURL, client
}
