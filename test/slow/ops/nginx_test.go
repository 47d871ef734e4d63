//go:build slow

package ops_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"example.com/shelflife/internal/httpapi/apitest"
	"example.com/shelflife/internal/testkit"
)

func TestNginxInFrontRevalidatesEveryRead(t *testing.T) {
	w := testkit.New(t)
	_, direct := serve(w)
	dir, err := os.MkdirTemp("/tmp", "nginx") // short enough for a socket
	w.OK(err)
	t.Cleanup(func() { w.OK(os.RemoveAll(dir)) })
	addr := freeAddr(t)
	recipe := strings.NewReplacer("127.0.0.1:8080", strings.TrimPrefix(direct.URL, "http://"), "listen 80;", "listen "+addr+";",
		"/run/", dir+"/", "/var/cache/", dir+"/").Replace(readFile(t, root+"/deploy/nginx.conf"))
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		recipe += fmt.Sprintf("%s_temp_path %s/%[1]s;\n", kind, dir)
	}
	config := writeFile(t, "daemon off; master_process off; pid "+dir+"/pid; events {} http { access_log off;\n"+recipe+"}")
	front := apitest.New(t, launch(t, addr, "/healthz", "nginx", "-e", "stderr", "-c", config).URL, testkit.Token)

	front.Do(t, "POST", "/products", mug).Want(201)
	front.Get(t, "/products/1").Want(200).WantHeader("X-Cache", "MISS")
	for price := 101; price <= 105; price++ { // several within one second, which is nginx's unit of freshness
		text := fmt.Sprintf(`"price_minor":%d`, price)
		direct.Do(t, "PATCH", "/products/1", "{"+text+"}").Want(200)
		front.Get(t, "/products/1").Want(200, text).WantHeader("X-Cache", "EXPIRED")
		kept := front.Get(t, "/products/1").Want(200, text).WantHeader("X-Cache", "REVALIDATED")
		front.Get(t, "/products/1", "If-None-Match: "+kept.Header.Get("ETag")).Want(304)
	}
	direct.Do(t, "DELETE", "/products/1", "").Want(204)
	front.Get(t, "/products/1").Want(404)

	// A file past nginx's default limit gets in, and what needs the token is not kept for others.
	front.Do(t, "POST", "/products/import", mug+strings.Repeat("\n", 2<<20)).Want(200, `"created":1`)
	for range 2 {
		front.Get(t, "/products/export").Want(200, "MUG").WantHeader("X-Cache", "MISS")
	}
	front.Get(t, "/products/export", "Authorization: none").Want(401)
}
