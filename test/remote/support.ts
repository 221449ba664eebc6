// What the tests of the daemon share.
import { spawn } from "node:child_process"
import { once } from "node:events"
import { readdirSync } from "node:fs"
import { join } from "node:path"
import { createInterface } from "node:readline"
import { Context, Effect, Exit, Layer, Scope } from "effect"
import { Shell, TerminalManager } from "effect-custody"
import * as Remote from "effect-custody/remote"
import { alive, scratch, until } from "../support/machine.ts"
import { processes } from "../support/processes.ts"

export const app = (options, life = 60_000) => [
  process.execPath,
  join(import.meta.dirname, "fixtures/app.ts"),
  JSON.stringify(options),
  `${life}`,
]

/** Starts the app, which is killed with the scope, and gives it with what it printed. */
export const startApp = Effect.fnUntraced(function* (options) {
  const [program, ...args] = app(options)
  const child = yield* Effect.acquireRelease(
    Effect.sync(() => spawn(program, args, { stdio: ["ignore", "pipe", "inherit"] })),
    (child) => Effect.sync(() => child.kill("SIGKILL")),
  )
  const [line] = yield* Effect.promise(() => once(createInterface(child.stdout), "line"))
  return { child, ...JSON.parse(line) }
})

/** A client in this process, until the scope closes or `close` is run. */
export const connect = Effect.fnUntraced(function* (options = {}) {
  const [logDir, scope] = [yield* scratch, yield* Scope.fork(yield* Effect.scope)]
  const layer = Remote.layer({ logDir, ...(options.command ? {} : { daemon: true }), ...options })
  const context = yield* Layer.buildWithScope(layer, scope)
  const [shell, terminals] = [Context.get(context, Shell), Context.get(context, TerminalManager)]
  return { shell, terminals, context, close: Effect.suspend(() => Scope.close(scope, Exit.void)) }
})

/** The daemons that have this test's runtime folder, and so were started by it. */
export const daemonsOf = ({ path }) =>
  processes()
    .filter(({ line }) => line.startsWith("custody-daemon") && line.includes(`XDG_RUNTIME_DIR=${path}`))
    .map(({ pid }) => pid)

export const daemonSocket = ({ sockets }) =>
  join(
    sockets,
    readdirSync(sockets).find((name) => name.startsWith("daemon-")),
  )

export const gone = (...pids) => until(() => !pids.some(alive), `the end of ${pids.join(", ")}`)
