// Cuts the connection in place of each message of a start and a handoff, in turn.
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { connect as connectSocket, createServer } from "node:net"
import { join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import { Cause, Effect, Exit, Logger } from "effect"
import { scratch, until } from "../support/machine.ts"
import { processes } from "../support/processes.ts"
import { ownRuntimeFolder, serveCommand } from "../support/transports.ts"
import { relay } from "./relay.ts"
import { connect, daemonSocket } from "./support.ts"

const runtime = ownRuntimeFolder()

/** Each gives the options of a client whose first connection is cut at that message, after which `note` exists. */
const cutting = {
  stdio: (count, note) => {
    const cut = [process.execPath, join(import.meta.dirname, "fixtures/cut.ts"), `${count}`, note]
    return Effect.succeed({ command: [...cut, ...serveCommand()] })
  },
  daemon: Effect.fnUntraced(function* (count, note) {
    const [real, folder] = [daemonSocket(runtime), join(runtime.path, "relay")]
    mkdirSync(join(folder, "effect-custody"), { recursive: true, mode: 0o700 })
    const server = createServer((client) => {
      const daemon = connectSocket(real)
      relay([client, client], [daemon, daemon], existsSync(note) ? Infinity : count, (wasCut) => {
        if (wasCut) writeFileSync(note, "")
        for (const socket of [client, daemon]) socket.end()
      })
    })
    yield* Effect.callback(
      (resume) => void server.listen(join(folder, "effect-custody/daemon-1.sock"), () => resume(Effect.void)),
    )
    process.env.XDG_RUNTIME_DIR = folder
    yield* Effect.addFinalizer(() => Effect.sync(() => [server.close(), (process.env.XDG_RUNTIME_DIR = runtime.path)]))
    return {}
  }),
}

/** Each gives what a caller would take for the job's ending, and is given a command that leaves a `setsid` child. */
const programs = {
  "a run": ({ shell }, script) => shell.run(`${script}; cat`, { stdin: "whole", onLine: () => Effect.void, linger: 0 }),
  "a handoff": Effect.fnUntraced(function* ({ terminals }, script) {
    const job = yield* terminals.start(`${script}; head -c 5`, { linger: 0 })
    yield* job.detach
    yield* job.write("whole")
    return yield* job.wait
  }, Effect.scoped),
  "a handoff on success": Effect.fnUntraced(function* ({ shell }, script) {
    const job = yield* Effect.scoped(
      Effect.tap(shell.start(`${script}; head -c 5`, { linger: 0 }), (job) => job.detachOnSuccess),
    )
    yield* job.write("whole")
    return yield* job.wait
  }),
}

/** The child is adopted as a daemon, and so runs for as long as the link does. */
const isRunning = ({ status, kind }) => status === "running" && kind !== "leftovers"

describe.runIf(process.platform === "linux").each(Object.keys(cutting))("through %s", (transport) => {
  for (const [name, program] of Object.entries(programs)) {
    it.live(
      `${name} that is cut at any message leaves no orphan, runs at most once, and is no false success`,
      () =>
        Effect.gen(function* () {
          // A daemon may write a job's log after the cut, so that folder must outlast each client.
          const [folder, logDir] = [yield* scratch, yield* scratch]
          if (transport === "daemon") yield* connect()
          const [note, runs] = [join(folder, "cut"), join(folder, "runs")]
          const script = `echo -n x >>${runs}; setsid sleep 60 >/dev/null 2>&1 & disown`
          const isOrphan = ({ line }) => line.includes(`STORY=${folder}`)
          const seen = new Set()
          for (let count = 0, wasCut = true; wasCut; count++) {
            rmSync(note, { force: true })
            writeFileSync(runs, "")
            const exit = yield* cutting[transport](count, note).pipe(
              Effect.flatMap((options) => connect({ ...options, logDir, env: { STORY: folder } })),
              Effect.flatMap((client) =>
                Effect.onExit(program(client, script), () =>
                  Effect.sync(() => expect(client.terminals.snapshot().filter(isRunning)).toEqual([])),
                ),
              ),
              Effect.scoped,
              Effect.exit,
            )
            yield* until(() => !processes().some(isOrphan), `no orphan after message ${count}`)
            const ran = readFileSync(runs, "utf8").length
            expect(ran).toBeLessThan(2)
            if (Exit.isFailure(exit)) {
              expect(exit.cause.reasons, Cause.pretty(exit.cause)).toMatchObject([{ _tag: "Fail" }])
              const { _tag, reason } = Cause.squash(exit.cause)
              seen.add(`${_tag} ${reason}`)
            } else {
              const { status, exitCode, stdoutOmittedBytes, error } = exit.value
              // A cut between the event of the end and the result leaves an ending whose output refuses to be read.
              if (stdoutOmittedBytes > 0) expect(() => exit.value.stdout).toThrow(/out of reach/)
              const stdout = stdoutOmittedBytes > 0 ? "whole" : exit.value.stdout
              seen.add(status === "failed" ? `failed ${error.reason}` : `${status} ${exitCode} ${stdout} ${ran}`)
            }
            wasCut = existsSync(note)
          }
          // A client of the daemon tries a handshake again, since nothing has been asked by then.
          const atTheStart = transport === "stdio" ? ["Unavailable Remote"] : []
          expect(seen).toEqual(new Set([...atTheStart, "Refused LinkLost", "failed LinkLost", "exited 0 whole 1"]))
        }).pipe(Effect.scoped, Effect.provide(Logger.layer([]))),
      300_000,
    )
  }
})
