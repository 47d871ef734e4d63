package shelflife_test

import (
	"context"
	"fmt"
	"log"
	"maps"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife"
	"example.com/shelflife/internal/stack"
)

// Any database will do. Here a map stands in for it.
func Example() {
	ctx := context.Background()
	hub, stop := exampleHub(ctx)
	defer stop()

	table := map[int64]string{42: "Mai"}
	names := shelflife.Define(hub, "name", func(_ context.Context, ids []int64) (map[int64]string, error) {
		fmt.Println("load", ids)
		found := map[int64]string{}
		for _, id := range ids {
			if name, ok := table[id]; ok {
				found[id] = name
			}
		}
		return found, nil
	})
	fmt.Println(names.Get(ctx, 42))
	fmt.Println(names.Get(ctx, 42))

	_, err := hub.Write(ctx, func(_ context.Context, touch shelflife.Touch) error {
		touch(names.Key(42))
		table[42] = "Lan"
		return nil
	})
	check(err)
	fmt.Println(names.GetMany(ctx, []int64{42, 7}))
	_, err = names.Get(ctx, 7)
	fmt.Println(err)

	// Output:
	// load [42]
	// Mai <nil>
	// Mai <nil>
	// load [42 7]
	// map[42:Lan] <nil>
	// not found
}

// A writer cannot know which pages are cached, so it touches the tag that they all depend on.
func ExampleDefineTag() {
	ctx := context.Background()
	hub, stop := exampleHub(ctx)
	defer stop()

	type page struct {
		City   string
		Number int
	}
	table := map[page]string{{"Hanoi", 1}: "Lan", {"Hanoi", 2}: "Mai"}
	city := shelflife.DefineTag[string](hub, "city")
	directory := shelflife.Define(hub, "directory", func(_ context.Context, pages []page) (map[page]string, error) {
		found := map[page]string{}
		for _, p := range pages {
			found[p] = table[p]
		}
		return found, nil
	}, shelflife.Spec[page, string]{
		KeyTags: func(p page) []shelflife.Key { return []shelflife.Key{city.Key(p.City)} },
	})
	fmt.Println(directory.GetMany(ctx, []page{{"Hanoi", 1}, {"Hanoi", 2}}))

	_, err := hub.Write(ctx, func(_ context.Context, touch shelflife.Touch) error {
		touch(city.Key("Hanoi"))
		maps.Copy(table, map[page]string{{"Hanoi", 1}: "An", {"Hanoi", 2}: "Lan"})
		return nil
	})
	check(err)
	fmt.Println(directory.GetMany(ctx, []page{{"Hanoi", 1}, {"Hanoi", 2}}))

	// Output:
	// map[{Hanoi 1}:Lan {Hanoi 2}:Mai] <nil>
	// map[{Hanoi 1}:An {Hanoi 2}:Lan] <nil>
}

// exampleHub is on a private Redis, where a service would pass the client that it has.
func exampleHub(ctx context.Context) (hub *shelflife.Hub, stop func()) {
	servers, err := stack.Start(ctx, stack.Options{NoReplica: true})
	check(err)
	options, err := redis.ParseURL(servers.Redis.URL())
	check(err)
	client := redis.NewClient(options)
	hub, err = shelflife.New(client, shelflife.Options{Prefix: "example"})
	check(err)
	return hub, func() {
		hub.Close()
		check(client.Close())
		check(servers.Close())
	}
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}
