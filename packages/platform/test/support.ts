// Runs programs written against @effect/platform on the stock executor and on ours. `effect` is version 3 here.
import { execFileSync } from "node:child_process"
import { existsSync, mkdtempSync, readFileSync, realpathSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import * as NodeContext from "@effect/platform-node/NodeContext"
import * as Command from "@effect/platform/Command"
import { Effect, Layer, Logger, Stream } from "effect"
import { describe, expect, it } from "vitest"
import { layerWith } from "../src/index.ts"

const engines = process.platform === "linux" ? ["node", "supervisor"] : ["node"]

export const sh = (script) => Command.make("sh", "-c", script)

export const shIn = (folder, script) => Command.workingDirectory(sh(script), folder)

export const bytes = (...texts) => Stream.fromIterable(texts.map((one) => Buffer.from(one)))

export const text = (stream) => Stream.mkString(Stream.decodeText(stream))

/** Starts a command, and gives `[stdout, stderr, exit code]`. */
export const finish = (command) =>
  Effect.flatMap(Command.start(command), ({ stdout, stderr, exitCode }) =>
    Effect.all([text(stdout), text(stderr), exitCode], { concurrency: 3 }),
  )

/** A failure as its reason and origin, such as "NotFound Command.spawn". */
export const failureOf = (effect) =>
  Effect.map(Effect.flip(effect), ({ _tag, reason = _tag, module, method }) => `${reason} ${module}.${method}`)

/** Waits until a line has been written to the file, and gives it. */
export const lineIn = (file) =>
  Effect.promise(async () => {
    const line = () => /^(.+)\n/.exec(existsSync(file) ? readFileSync(file, "utf8") : "")?.[1]
    await expect.poll(line, { timeout: 30_000, interval: 5 }).toBeDefined()
    return line()
  })

/** The living processes whose command line holds this word. It throws if `ps` fails, so that an empty list is true. */
export const processesWith = (word) =>
  execFileSync("ps", ["-A", "-ww", "-o", "args="], { encoding: "utf8" })
    .split("\n")
    .filter((line) => line.includes(word))

/** Runs a generator in a scope under this layer. It is passed a scratch folder, and a list of what is logged. */
export const runOn = async (layer, program) => {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "custody-test-")))
  const logged = []
  const logger = Logger.replace(
    Logger.defaultLogger,
    Logger.make(({ message }) => logged.push(String(message))),
  )
  try {
    return await Effect.runPromise(
      Effect.gen(() => program(folder, logged)).pipe(Effect.scoped, Effect.provide(Layer.provide(layer, logger))),
    )
  } finally {
    rmSync(folder, { recursive: true, force: true })
  }
}

/** A test that the program gives this result on the stock layer, and on ours with each engine. */
export const same = (name, expected, program) =>
  it(name, async () => {
    expect(await runOn(NodeContext.layer, program), "stock").toEqual(expected)
    for (const engine of engines) {
      expect(await runOn(layerWith({ engine, grace: "20 seconds" }), program), engine).toEqual(expected)
    }
  })

/** Declares the same tests of our layer for each engine. */
export const onEachEngine = (declare) =>
  describe.each(engines)("on the %s engine", (engine) =>
    declare((name, program, options = {}) => it(name, () => runOn(layerWith({ engine, ...options }), program)), engine),
  )
