// Jobs at the far end of OpenSSH on loopback: what a run costs, and how soon a tree ends once its owner has gone.
import { execFile } from "node:child_process"
import { existsSync } from "node:fs"
import { promisify } from "node:util"
import { Context, Effect, Layer, Logger, type Scope } from "effect"
import { layer, Shell } from "effect-custody"
import * as Remote from "effect-custody/remote"
import { readProc } from "../../../custody/src/engine/procfs.ts"
import { interruptedCaller, killedClient, silentLink } from "../../ssh/endings.ts"
import { serve, type Sshd, sshdPath, startSshd } from "../../ssh/sshd.ts"
import { heading, interleave, median, table, targets, timed } from "../measure.ts"
import { check } from "../subjects.ts"

check(existsSync(sshdPath), `OpenSSH's server at ${sshdPath}`)

const [linkTimeout, grace, turns] = [3000, 1000, 5]

const runs = Effect.fnUntraced(function* ({ ssh }: Sshd) {
  const shell = Context.get(yield* Layer.build(Remote.layer({ command: ssh(serve) })), Shell)
  const [program = "", ...args] = ssh("true")
  const samples = yield* Effect.promise(() =>
    interleave(30, {
      open: () => timed(async () => check((await Effect.runPromise(shell.run("true"))).exitCode === 0, "a success")),
      fresh: () => timed(() => promisify(execFile)(program, args)),
    }),
  )
  return { open: median(samples("open")), fresh: median(samples("fresh")) }
}, Effect.scoped)

const isAlive = (pid: number): boolean => /\) [^ZX] /.test(readProc(`${pid}/stat`) ?? "")

type Ending = Effect.Effect<{ pids: ReadonlyArray<number>; end: Effect.Effect<void> }, Error, Scope.Scope>

/** Milliseconds from the ending until no member of the tree is alive. */
const untilGone = Effect.fnUntraced(function* (ending: Ending) {
  const { pids, end } = yield* ending
  check(pids.every(isAlive), "a running tree")
  const began = performance.now()
  yield* Effect.forkScoped(end, { startImmediately: true })
  while (pids.some(isAlive)) yield* Effect.sleep(1)
  return performance.now() - began
}, Effect.scoped)

const endings = Effect.fnUntraced(function* (sshd: Sshd, isDeaf: boolean) {
  const options = { isDeaf, grace, linkTimeout }
  const times = (ending: Ending) => Effect.replicateEffect(untilGone(ending), turns)
  return {
    interrupted: yield* times(interruptedCaller(sshd, options)),
    killed: yield* times(killedClient(sshd, options)),
    silent: yield* times(silentLink(sshd, options)),
  }
})

const { open, fresh, willing, deaf } = await Effect.gen(function* () {
  const sshd = yield* startSshd
  return { ...(yield* runs(sshd)), willing: yield* endings(sshd, false), deaf: yield* endings(sshd, true) }
}).pipe(Effect.scoped, Effect.provide(Layer.provideMerge(layer(), Logger.layer([]))), Effect.runPromise)

heading("Over ssh", "OpenSSH on loopback. Median milliseconds to run `true` in the far end's shell.")
table(["", "ms"], ["`shell.run` over an open link", open], ["A fresh `ssh host true`", fresh])
console.log(
  `Median milliseconds until a \`setsid\` tree at the far end has gone, with a \`grace\` of ${grace} ms and a ` +
    `\`linkTimeout\` of ${linkTimeout} ms.\n`,
)
table(
  ["", "It obeys SIGTERM", "It ignores SIGTERM"],
  ["The caller is interrupted", median(willing.interrupted), median(deaf.interrupted)],
  ["The client gets SIGKILL", median(willing.killed), median(deaf.killed)],
  ["The link goes silent", median(willing.silent), median(deaf.silent)],
)
targets(
  ["A run over an open link against a fresh `ssh`", open / fresh, "at most", 0.1, "x"],
  [
    "The slowest end after an interruption or a kill",
    Math.max(...deaf.interrupted, ...deaf.killed),
    "at most",
    grace + 1000,
    " ms",
  ],
  ["The slowest end after silence", Math.max(...deaf.silent), "at most", linkTimeout + grace + 1000, " ms"],
)
