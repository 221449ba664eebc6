// What hostile recordings and scenarios cost the host, and what a secret adds to a large capture.
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { Effect, ManagedRuntime } from "effect"
import { Capture, layer, PtyCapture, Scenario, Shell } from "effect-custody"
import { cellsOf, type Load, loadHead, loadOf } from "../load.ts"
import { heading, scratch, table, targets } from "../measure.ts"
import { check, textFile } from "../subjects.ts"

const file = join(scratch(), "file")
const rows: Array<readonly [what: string, outcome: string, load: Load]> = []

const reading = async (what: string, text: string, read: Effect.Effect<unknown, Error>): Promise<Load> => {
  writeFileSync(file, text)
  let outcome = ""
  const load = await loadOf(async () => {
    outcome = await Effect.runPromise(Effect.match(read, { onSuccess: () => "shown", onFailure: () => "refused" }))
  })
  rows.push([what, outcome, load])
  return load
}

/** As `custody show` does. */
const show = Effect.flatMap(Capture.load(file), Capture.screenAt)

const header = (size: number): string => `${JSON.stringify({ version: 2, width: size, height: size })}\n`
const event = (code: string, data: string): string => `${JSON.stringify([0, code, data])}\n`
const newlines = (megabytes: number): string => header(80) + event("o", "\n".repeat(50_000)).repeat(megabytes * 10)
const names = Array.from({ length: 500_000 }, (_, index) => `"V${index}":""`)

// The helper is started now. Forking it would take longer once this script has built its inputs of 100 MB.
const executable = "/bin/cat"
const runtime = ManagedRuntime.make(layer({ logDir: scratch(), approved: [executable] }))
await runtime.runPromise(Shell.use((shell) => shell.run(["/bin/true"])))

await reading("A first, small file", newlines(1), show)
const few = await reading("10 MB of newlines as output", newlines(10), show)
const many = await reading("100 MB of newlines as output", newlines(100), show)
await reading("100 MB of blank lines", header(80) + "\n".repeat(1e8), show)
await reading("90 MB of tiny events", header(80) + event("o", "").repeat(8e6), show)
await reading("1.4 MB of repeats", header(80) + event("o", "x\x1b[65535b".repeat(100_000)), show)
await reading("68 KB of resizes", header(1000) + (event("r", "2x2") + event("r", "1000x1000")).repeat(2000), show)
await reading("A scenario of 8 MB of commas", `[${",".repeat(8e6)}]`, Scenario.load(file))
await reading(
  "A scenario of 500,000 variables",
  `{"executable":"/bin/cat","env":{${names.join()}}}`,
  Scenario.load(file),
)

const fileRows = rows.length

const capturing = async (mebibytes: number, secrets: ReadonlyArray<string>): Promise<Load> => {
  const limits = { durationMs: 300_000, frames: 1_000_000, bytes: 128 * 2 ** 20 }
  const scenario = { executable, args: [textFile(mebibytes)], secrets, limits }
  const load = await loadOf(async () => {
    check(!(await runtime.runPromise(PtyCapture.use((pty) => pty.capture(scenario)))).truncated, "a whole capture")
  })
  rows.push([`A capture of ${mebibytes} MiB, with ${secrets.length === 0 ? "no" : "one"} secret`, "recorded", load])
  return load
}
const secret = ["a-made-up-token"]
const [small, plain, masked] = [await capturing(8, secret), await capturing(80, []), await capturing(80, secret)]
await runtime.dispose()

heading("Recordings", "Each file is loaded and replayed, as by `custody show`, or is refused. Then `cat` is captured.")
table(["Input", "Outcome", ...loadHead], ...rows.map(([what, outcome, load]) => [what, outcome, ...cellsOf(load)]))
targets(
  ["Cost of ten times the newlines", many.cpu / few.cpu, "at most", 12, "x"],
  ["Cost of ten times the capture, with a secret", masked.cpu / small.cpu, "at most", 12, "x"],
  ["Cost of a secret in a capture of 80 MiB", masked.cpu / plain.cpu, "at most", 1.5, "x"],
  [
    "Longest stall of a capture",
    Math.max(...rows.slice(fileRows).map(([, , { stall }]) => stall)),
    "at most",
    50,
    " ms",
  ],
)
