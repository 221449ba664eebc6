// Shows a process's own jobs to the CLI.
import { basename, join } from "node:path"
import { Effect, type Scope } from "../../effect.ts"
import type { Unavailable } from "../../model/errors.ts"
import { privateFolder } from "../sockets/folder.ts"
import { hostSockets } from "../sockets/names.ts"
import { listen, removeSocket, uniqueName } from "../sockets/sockets.ts"
import { HelloAnswer, awaitHello, say, unavailable } from "../wire/handshake.ts"
import type { Wire } from "../wire/Wire.ts"
import { serveViewer, type ShownJobs } from "./viewer.ts"

/** The program and its subcommand, if it is our own CLI. */
export const programName = (): string => {
  const [program = "", script = program, command = ""] = process.argv
  const name = basename(script).replace(/\.[cm]?[jt]s$/, "")
  return name === "custody" ? `custody ${command}` : name
}

/** Listens until the scope closes. */
export const showJobs = Effect.fnUntraced(function* (
  shown: ShownJobs,
): Effect.fn.Return<void, Unavailable, Scope.Scope> {
  const serve = Effect.fnUntraced(function* (wire: Wire) {
    if ((yield* awaitHello(wire, false))._tag === "Viewer") return yield* serveViewer(wire, () => [shown])
    say(wire, HelloAnswer, unavailable("This process only shows its jobs, and starts none for others."))
  })

  const folder = yield* privateFolder
  yield* hostSockets(folder)
  const name = uniqueName("host")
  const listener = yield* listen(folder, serve)
  yield* Effect.addFinalizer(() => Effect.sync(() => removeSocket(join(folder, name))))
  if (!listener.publishAs(name)) return yield* unavailable(`Cannot make a socket in ${folder}.`)
})
