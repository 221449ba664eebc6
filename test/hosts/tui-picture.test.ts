// The picture in the docs. To draw it again: DRAW_PICTURE=1 npx vitest run test/hosts/tui-picture
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { Effect } from "effect"
import { Capture, layer, PtyCapture } from "effect-custody"
import { expect, it } from "vitest"
import { root } from "../support/machine.ts"
import { custody, ownHost } from "./support/Host.ts"
import { promptFor } from "./support/model.ts"
import { commandFor, openTui } from "./support/Tui.ts"
import { eventually } from "./support/waiting.ts"

const files = {
  "server.cjs": `require("http").createServer().listen(0, "127.0.0.1"); setTimeout(process.exit, 90_000)`,
  "lint.sh": `echo "src/cart.ts:14  'total' is never used"; echo "1 problem"; exit 3`,
  "deploy.sh": `printf "Password for staging: "; timeout --foreground 90 head -n 1`,
}

it("the TUI can be captured with a server, a failure and a request in view", async () => {
  const host = await ownHost({ plugins: [custody()] })
  const session = await host.session()
  for (const [name, text] of Object.entries(files)) writeFileSync(session.path(name), text)
  await host.api("PATCH", `/session/${session.id}`, { title: "Deploy to staging" })

  // The host remembers that its welcome was dismissed.
  const tui = await openTui(host, session)
  await tui.dismiss("Getting started", "✕")

  // The TUI does not show a synthetic message, so the model's script stays out of the picture.
  const script = (calls, resume) =>
    host.api("POST", `/session/${session.id}/synthetic`, { text: promptFor(session.id, calls), resume })
  const finished = async (count) => {
    await eventually(() => session.results.length === count, `${count} results`)
    await session.idle()
  }
  const starts = [
    { name: "web", command: "node server.cjs" },
    { name: "lint", command: "sh lint.sh", wait: {} },
    { name: "deploy", command: "sh deploy.sh", pty: true, wait: { text: "Password" } },
  ]
  await script(
    starts.map((input) => ["terminal_start", input]),
    false,
  )
  await host.api("POST", `/session/${session.id}/prompt`, { text: "Serve the app, lint it, and deploy it to staging." })
  await finished(3)
  await script([["terminal_write", { id: "deploy", ask: "Please type the staging password." }]], true)
  await finished(4)

  const command = commandFor(host, session)
  const wanted = ["running · :", "1 problem", "Please type the staging password.", "needs your answer", "2 shells"]
  const events = [
    ...wanted.map((screen) => ({ after: { screen } })),
    { after: { quietMs: 300 }, marker: "ready" },
    { stop: true },
  ]
  const { svg, screen } = await Effect.gen(function* () {
    const capture = yield* (yield* PtyCapture).capture({
      ...command,
      cols: 132,
      rows: 40,
      events,
      limits: { durationMs: 120_000 },
    })
    expect(capture.unreached).toEqual([])
    const { at } = capture.frames.find(({ type }) => type === "marker")
    return { svg: yield* Capture.svg(capture, at), screen: yield* Capture.screenAt(capture, at) }
  }).pipe(Effect.provide(layer({ approved: [command.executable] })), Effect.runPromise)

  for (const text of wanted) expect(screen.text).toContain(text)
  for (const local of [root, host.home, host.password, session.id, "custody-host"]) expect(svg).not.toContain(local)
  if (process.env.DRAW_PICTURE) writeFileSync(join(root, "docs/opencode-tui.svg"), svg)
})
