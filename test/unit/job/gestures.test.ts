import { describe, expect } from "@effect/vitest"
import { Effect } from "effect"
import { until } from "../../support/machine.ts"
import { fakeTest } from "../../support/services.ts"

/** What the program is sent after it has written this, or else the error. */
const sends = (name, output, act, expected) =>
  fakeTest(name, function* ({ terminals, processes }) {
    const job = yield* terminals.start(["program"], { pty: { cols: 300, rows: 10 } })
    processes[0].write(output)
    const error = yield* Effect.match(act(job), { onSuccess: () => undefined, onFailure: (error) => error })
    if (typeof expected === "string") yield* until(() => processes[0].input.length >= expected.length || error)
    else expect(processes[0].input).toBe("")
    expect(error ?? processes[0].input).toEqual(
      typeof expected === "string" ? expected : expect.objectContaining(expected),
    )
  })

describe("Shift+Enter", () => {
  const press = (job) => job.press("a", "Shift+Enter")
  const refused = { _tag: "Refused", reason: "KeyNotEnabled" }
  for (const [output, expected] of [
    ["", refused],
    ["\x1b[>4;2m", "a\x1b[27;2;13~"],
    ["\x1b[>4;2m\x1b[>4;m", refused],
    ["\x1b[>4;2m\x1b[>m", refused],
    ["\x1b[>4;2m\x1b[>4n", refused],
    ["\x1b[>1u", "a\x1b[13;2u"],
    ["\x1b[=1u", "a\x1b[13;2u"],
    ["\x1b[>1u\x1b[=1;3u", refused],
    ["\x1b[>1u\x1b[>0u\x1b[<u", "a\x1b[13;2u"],
    ["\x1b[>1u\x1b[>1u\x1b[<9u", refused],
    ["\x1b[>1u\x1b[?1049h", refused],
    ["\x1b[?1049h\x1b[>1u\x1b[?1049l", refused],
    ["\x1b[>1u\x1b[>4;2m\x1bc", refused],
  ]) {
    sends(`after ${JSON.stringify(output)}`, output, press, expected)
  }
  sends("can be asked about", "\x1b[?u\x1b[>5u\x1b[?u\x1b[?4m", () => Effect.void, "\x1b[?0u\x1b[?5u\x1b[>4;0m")
})

describe("the mouse", () => {
  const click = (place) => (job) => job.click({ row: 1, col: 2, ...place })
  const scroll = (options) => (job) => job.scroll({ direction: "down", ...options })
  const refused = { _tag: "Refused", reason: "MouseNotEnabled" }
  const sgr = "\x1b[?1002;1006h"
  sends("is refused until it is asked for", "\x1b[?1006h", click({}), refused)
  sends("is refused once it is given up", `${sgr}\x1b[?1002l`, scroll({}), refused)
  sends("only presses in the oldest mode", "\x1b[?9h", click({}), '\x1b[M #"')
  sends("has no wheel in that mode", "\x1b[?9h", scroll({}), refused)
  sends("has a byte for each number", "\x1b[?1000h", click({ button: "right" }), '\x1b[M"#"\x1b[M##"')
  sends("is refused where a byte is too small", "\x1b[?1000h", click({ col: 223 }), refused)
  sends("as UTF-8", "\x1b[?1003;1005h", click({ col: 223 }), '\x1b[M \u0100"\x1b[M#\u0100"')
  sends("as SGR", sgr, click({ button: "middle" }), "\x1b[<1;3;2M\x1b[<1;3;2m")
  sends("as urxvt", "\x1b[?1000;1015h\x1b[?1006l", click({}), "\x1b[32;3;2M\x1b[35;3;2M")
  sends("in pixels", "\x1b[?1000;1016h", click({}), "\x1b[<0;20;24M\x1b[<0;20;24m")
  sends("whose size can be asked", "\x1b[14t\x1b[16t", () => Effect.void, "\x1b[4;160;2400t\x1b[6;16;8t")
  sends("scrolls in the middle", sgr, scroll({ times: 2 }), "\x1b[<65;151;6M".repeat(2))
  sends("scrolls at a place", sgr, scroll({ direction: "up", row: 0, col: 0 }), "\x1b[<64;1;1M")
  sends("cannot be below the screen", sgr, click({ row: 10 }), { _tag: "InvalidOptions", field: "options.row" })
  sends("or beside it", sgr, scroll({ col: 300 }), { _tag: "InvalidOptions", field: "options.col" })

  fakeTest("says that a job has ended, or is no terminal", function* ({ terminals }) {
    const [ended, piped] = [yield* terminals.start(["a"], { pty: true }), yield* terminals.start(["b"])]
    yield* ended.stop()
    expect((yield* Effect.flip(click({})(ended)))._tag).toBe("JobEnded")
    expect((yield* Effect.flip(click({})(piped))).reason).toBe("NotATerminal")
  })
})
