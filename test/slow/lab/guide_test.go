//go:build slow

package lab_test

import (
	"fmt"

	"github.com/chromedp/chromedp/kb"
)

// testGuidedPath walks the whole path by keyboard, on a phone, and pins how each race and each fix ends.
func testGuidedPath(b browser) {
	const unharmed = "left cleanno read was out of date"
	b.open(phone, "")
	for i, lesson := range []struct{ answer, fix, verdict string }{
		{"Right: $15", "cache-aside", unharmed},
		{"says: $10, until the TTL", "cache-aside", unharmed},
		{"Right: Until the TTL", "double-delete", "healed by the second deletestale read"},
		{"says: No, it comes too early", "versioned", "left cleanstale read"},
		{"says: It succeeds", "lease", unharmed},
		{"says: No", "lease-marker", unharmed},
		{"says: 2", "mutex", "1 database read"},
		{"Right: $10", "lease", unharmed},
		{"says: Only the TTL", "cdc", "healed by the relaya reader got $10.00"},
		{"says: $15", "cdc-versioned", "healed by the relayno read was out of date"},
		{"says: She sees $10, but the cache ends right", "guarded", unharmed},
		{"says: $10, until the TTL", "guarded", unharmed},
		{"says: $10, until the TTL", "guarded", unharmed},
	} {
		b.expect(fmt.Sprintf(`text("#lesson-title").startsWith("%d. ") && all("#stage[hidden], #debrief[hidden]").length === 2`, i+1))
		b.tabTo("#choices button")
		b.press(kb.Enter)
		b.expect(`document.activeElement.id === "play" && inView(".now") && inView(".boxes")`)
		if i == 0 {
			b.expect(`!text("#position").startsWith("0 /")`) // It plays by itself.
			b.press(kb.Home)
			b.expect(`getComputedStyle(all(".verdict")[0]).visibility === "hidden" && all("#debrief")[0].hidden`)
		}
		b.press(kb.End)
		b.expect(fmt.Sprintf(`!all("#debrief")[0].hidden && text("#debrief h3").endsWith(%q)`, lesson.answer))
		b.expectFit(phone)
		b.focus(".onward")
		b.press(kb.Enter)
		b.expect(fmt.Sprintf(`all(".more").length && text(".panel h3") === %q && text(".verdict").includes(%q)`, lesson.fix, lesson.verdict))
		b.expect(`inView(".now") && inView(".boxes") && inView(".lane")`)
		b.photograph(fmt.Sprint("fix-", i+1))
		b.expectFit(phone)
		b.expect(`all(".more a").map((a) => new URLSearchParams(a.hash.slice(1))).every((to) => all("#" + to.get("scenario") + "_" + to.get("strategy")).length)`)
		if lesson.fix == "guarded" {
			b.expect(`all(".band th").map((th) => th.textContent).join().endsWith("Log,A's lease,B's lease") && text(".lanes").includes("Sync")`)
		}
		b.expect(fmt.Sprint(`text("#conclusion").includes("judge of its own freshness") === (lessons.length === `, i+1, `)`))
		b.focus(".onward")
		b.press(kb.Enter)
	}
	b.expect(`!all("#overview")[0].hidden`)
	b.expectFit(phone)

	b.t.Log("the table keeps its names in view, and describes them without a hover")
	b.run(`all(".scroller")[0].scrollIntoView(), all(".scroller")[0].scrollTo(150, 1e4), scrollBy(0, 1e4)`)
	b.expect(`all(".scroller")[0].scrollTop > 0 && inView(".names") && inView("#racing-writers_guarded")`)
	b.photograph("table-on-a-phone")
	b.click("tr.default th button")
	b.expect(`text("#definition:popover-open").includes("log")`)
	b.focus("#stampede_ttl-only")
	b.press(kb.ArrowUp, kb.Enter)
	b.expect(`text("#definition:popover-open").includes("Twelve readers")`)
}

// testNothingIsLost leaves a lesson in each way that a learner can, and comes back.
func testNothingIsLost(b browser) {
	const marks = `all("#path li").map((li) => li.className).join().startsWith("right,,,wrong,")`
	b.open(desktop, "")
	b.run(`localStorage.clear()`)
	b.open(desktop, "")
	b.click("#choices button")
	b.expect(`document.activeElement.id === "play"`)
	b.press(kb.End)
	b.click("#path li:nth-child(4) a")
	b.expect(`text("#lesson-title").startsWith("4. ")`)
	b.click("#choices button")
	b.expect(`document.activeElement.id === "play"`)

	b.t.Log("a reload in mid-race keeps the step, and does not give the end away")
	b.press(kb.Home, kb.ArrowRight, kb.ArrowRight)
	b.reload()
	b.expect(`text("#position").startsWith("2 /") && text("[aria-pressed=true]") === "Yes" && all(".suspense").length && all("#debrief")[0].hidden`)

	b.t.Log("Back, a reload and the path bring the answer, the step, the explanation and the marks")
	b.press(kb.End, kb.Home, kb.ArrowRight)
	answered := `text("#lesson-title").endsWith("double-delete") && !all("#debrief")[0].hidden && text("#position").startsWith("1 /") && ` +
		`text("#debrief h3").startsWith("You said “Yes”") && text("#finding").includes("600 ms") && ` + marks
	b.expect(answered)
	b.click(".onward")
	b.expect(`text(".panel h3") === "versioned"`)
	b.back()
	b.expect(answered)
	b.reload()
	b.expect(answered)
	b.click("#path li:nth-child(2) a")
	b.expect(`text("#lesson-title").startsWith("2. ") && all("#stage")[0].hidden`)
	b.click("#path li:nth-child(4) a")
	b.expect(answered)

	b.t.Log("a turned dial is in the address, and leaves the mark alone")
	b.focus("#delay")
	b.press(kb.ArrowRight)
	turned := `text("#debrief h3") === "With these dials, the run says: Yes" && text("#setup").includes("T is 1 s") && text("label:has(#delay) span") === "1 s"`
	b.expect(turned + " && " + marks)
	inLesson := b.address()
	b.open(desktop, "#lesson=6&fix=1")
	b.expect(`text(".verdict").includes("left clean")`)
	b.focus("#lag")
	b.press(kb.End)
	longLag := `text(".verdict").includes("left stale") && text("#finding").includes("3 s outlasted the marker")`
	b.expect(longLag)
	inFix := b.address()

	b.t.Log("links show the same to someone with no answers")
	b.click("#restart")
	b.expect(`all("#path .right, #path .wrong").length === 0 && text("#lesson-title").startsWith("1. ")`)
	b.open(desktop, inLesson)
	b.expect(turned + ` && all("#path .right, #path .wrong").length === 0`)
	b.open(desktop, inFix)
	b.expect(longLag)
}
