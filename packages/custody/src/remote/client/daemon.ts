// Reaches the user's daemon, and starts it if there is none.
import { spawn } from "node:child_process"
import { createRequire } from "node:module"
import { dirname, join } from "node:path"
import { Effect, Exit, Predicate, Scope } from "../../effect.ts"
import type { InvalidOptions, Unavailable } from "../../model/errors.ts"
import { attempt } from "../../model/attempt.ts"
import { errnoOf } from "../../model/errno.ts"
import { privateFolder } from "../sockets/folder.ts"
import { daemonSocket } from "../sockets/names.ts"
import { connectTo } from "../sockets/sockets.ts"
import { greet, type OwnerHello, unavailable } from "../wire/handshake.ts"
import { Wire } from "../wire/Wire.ts"
import type { Connection } from "./Link.ts"

/** How many milliseconds a daemon gets to start, and to answer. */
const patience = 30_000

/** The daemon serves many clients, so it keeps nothing else of the first one's environment. */
const inherited = ["PATH", "HOME", "LANG", "TMPDIR", "XDG_RUNTIME_DIR"]

/** These make a host that has Bun or Electron inside run a script. */
const asRuntime = { BUN_BE_BUN: "1", ELECTRON_RUN_AS_NODE: "1" }

const launch: Effect.Effect<void, Unavailable> = Effect.callback((resume) => {
  const fail = (why: string): void => resume(Effect.fail(unavailable(`The daemon did not start: ${why}`)))
  const manifest = attempt(() => createRequire(import.meta.url).resolve("effect-custody/package.json"))
  if (manifest === undefined) return fail("the package effect-custody is not installed beside this program.")
  const command = [process.execPath, join(dirname(manifest), "dist/cli/custody.js"), "serve", "--daemon"]
  const env = { ...Object.fromEntries(inherited.map((name) => [name, process.env[name]])), ...asRuntime }
  // The shell leaves at once, so the daemon is not our child, and has a session of its own.
  const shell = spawn("/bin/sh", ["-c", '"$@" 2>&1 &', "sh", ...command], {
    cwd: "/",
    env,
    detached: true,
    stdio: ["ignore", "pipe", "ignore"],
  })
  let said = ""
  const timer = setTimeout(() => shell.stdout.destroy(), patience)
  shell.on("error", (error) => fail(`${errnoOf(error)}.`))
  shell.stdout.setEncoding("utf8").on("data", (text: string) => {
    if ((said = (said + text).slice(-2000)).endsWith("ready\n")) shell.stdout.destroy()
  })
  shell.stdout.on("close", () => {
    clearTimeout(timer)
    if (said.endsWith("ready\n")) resume(Effect.void)
    else fail(said.trim() || "it said nothing.")
  })
  return Effect.sync(() => void shell.stdout.destroy())
})

const name = "The daemon"

/** Gives `undefined` if there is no daemon, or it was just leaving. No call has been made then, so trying again is safe. */
const tryToConnect = Effect.fnUntraced(function* (
  hello: OwnerHello,
): Effect.fn.Return<Connection | undefined, Unavailable | InvalidOptions, Scope.Scope> {
  const socket = yield* connectTo(daemonSocket(yield* privateFolder))
  if (socket === undefined) return undefined
  const wire = yield* Wire.open({ input: socket, output: socket })
  const welcome = yield* Effect.catchIf(greet(wire, hello, patience), Predicate.isString, (why) =>
    /^(closed|broke) /.test(why) ? Effect.undefined : Effect.fail(unavailable(`${name} ${why}.`)),
  )
  return welcome && { name, wire, welcome }
})

const attempts = 4

export const connectToDaemon = Effect.fnUntraced(function* (
  hello: OwnerHello,
): Effect.fn.Return<Connection, Unavailable | InvalidOptions, Scope.Scope> {
  for (let attempt = 1; ; attempt++) {
    const scope = yield* Scope.fork(yield* Effect.scope)
    const connection = yield* Scope.provide(tryToConnect(hello), scope)
    if (connection !== undefined) return connection
    yield* Scope.close(scope, Exit.void)
    if (attempt === attempts) return yield* unavailable(`${name} starts, but closes each connection.`)
    yield* launch
  }
})
