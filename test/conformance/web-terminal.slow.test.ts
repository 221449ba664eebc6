import { existsSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { makeEmulator } from "../../packages/custody/src/output/screen/emulator.ts"
import { root } from "../support/machine.ts"
import { servicesOn, withServices } from "../support/services.ts"

const script = String.raw`
  stty -echo -icanon; printf '\033[6n'; read -r -t 200 -d R; echo ready; read -t 200 -n 1
  yes "$(printf '\033[32m%080d\033[0m' 0)" | head -c 100000000
  printf '\033[0m\n\033[?2004h\033[6n'; read -r -t 200 -d R; printf '\033[31mdone\033[0m\n'; touch done
  read -r -t 200 -d . typed; printf 'got %q.' "$typed"; read -t 200 -n 1`

/** What a browser tab does: it shows the output on a terminal, and posts what that answers. */
const openTab = Effect.fnUntraced(function* (address) {
  const type = (body) => fetch(`${address}input`, { method: "POST", body })
  const tab = { bytes: 0, answers: [] as Array<string> }
  const emulator = yield* makeEmulator({ cols: 100, rows: 30 }, (text) => void (tab.answers.push(text), type(text)))
  const reader = (yield* Effect.promise(() => fetch(`${address}output`))).body.getReader()
  const shows = Effect.fnUntraced(function* (text) {
    while (!Effect.runSync(emulator.readScreen).text.includes(text)) {
      const { value } = yield* Effect.promise(() => reader.read())
      tab.bytes += value.length
      yield* emulator.write(value)
    }
  })
  const close = Effect.promise(() => reader.cancel())
  return { tab, emulator, shows, close, type: (text) => Effect.promise(() => type(text)) }
})

it.live(
  "a web terminal that reattaches after 100 MB gets one screen, in colour, and types nothing by itself",
  () =>
    withServices(servicesOn(), function* ({ terminals, folder }) {
      const example = join(root, "docs/examples/web-terminal.ts")
      const server = yield* terminals.start([process.execPath, example, "bash", "-c", script], {
        cwd: folder,
        env: { TMPDIR: folder, XDG_STATE_HOME: folder, XDG_CACHE_HOME: folder },
      })
      const [address] = /http:\S+/.exec((yield* server.waitFor({ text: "/\n" })).output)
      expect(yield* Effect.promise(async () => (await fetch(address)).text())).toContain("new Terminal")

      const first = yield* openTab(address)
      yield* first.shows("ready")
      yield* first.close
      for (const path of ["/input", "/guess/input", "/", "/output"]) {
        const stranger = yield* Effect.promise(() => fetch(new URL(path, address), { method: "POST", body: "evil" }))
        expect(stranger.status).toBe(404)
      }
      yield* first.type("g")
      while (!existsSync(join(folder, "done"))) yield* Effect.sleep(50)

      const { tab, emulator, shows, type, close } = yield* openTab(address)
      yield* shows("done")
      expect(tab.bytes).toBeLessThan(100 * 30 * 1.5)
      const { buffer, modes } = emulator.terminal
      expect([0, 28].map((row) => buffer.active.getLine(row).getCell(0).getFgColor())).toEqual([2, 1])
      expect(modes.bracketedPasteMode).toBe(true)
      yield* type("hello.")
      yield* shows("got hello.")
      expect(tab.answers).toEqual([])
      yield* close
      yield* type("q")
      expect((yield* server.wait).exitCode).toBe(0)
    }),
  240_000,
)
