// The user's shell knows only the CLI, so the CLI and its job have to be suspended and continued together.
import { spawnSync } from "node:child_process"
import { isatty } from "node:tty"
import { Effect, Queue, type Scope, Stream } from "../effect.ts"
import { isOwnProc, readStat, type Stat } from "../engine/procfs.ts"
import type { Job } from "../Job.ts"
import type { Argv } from "../model/Spec.ts"
import { warn } from "./exit.ts"
import { onSignals, signals } from "./hostStreams.ts"

interface ProcessState {
  readonly isSuspended: boolean
  readonly leadsGroup: boolean
  /** Whether its group has its terminal. It is `undefined` if the process has no terminal. */
  readonly isForeground: boolean | undefined
}

const statFromPs = (pid: number): Pick<Stat, "state" | "group" | "foreground"> => {
  const { stdout } = spawnSync("ps", ["-o", "stat=", "-o", "pgid=", "-o", "tpgid=", "-p", `${pid}`], {
    encoding: "utf8",
  })
  const [state = "", group, foreground] = (stdout ?? "").trim().split(/\s+/)
  return { state, group: Number(group), foreground: Number(foreground) }
}

const stateOf = (pid: number): ProcessState => {
  const { state = "", group, foreground = 0 } = (isOwnProc() ? readStat(pid) : statFromPs(pid)) ?? {}
  return {
    isSuspended: state.startsWith("T"),
    leadsGroup: group === pid,
    isForeground: foreground > 0 ? foreground === group : undefined,
  }
}

/** Whether stdin is a terminal whose input is meant for somebody else at this moment. */
export const isInBackground = (): boolean => isatty(0) && stateOf(process.pid).isForeground === false

/** Whether the keys that send signals, such as Ctrl+C, may be reaching the CLI at this moment. */
export const getsKeyboardSignals = (): boolean => stateOf(process.pid).isForeground === true

/** A shell sends no signal when it brings a running command to the foreground. */
export const untilForeground: Effect.Effect<void> = Effect.gen(function* () {
  while (isInBackground()) yield* Effect.sleep(100)
})

/**
 * Waits until the CLI should follow the leader into suspension. Within a script, the user must have `asked` for that,
 * since nobody else would continue us. It polls, because only a parent is told, and the leader need not be our child.
 */
export const untilSuspended = Effect.fnUntraced(function* (
  asked: Effect.Effect<void>,
  job: Job,
): Effect.fn.Return<void> {
  if (!stateOf(process.pid).leadsGroup) yield* asked
  while (!stateOf(job.pid).isSuspended) yield* Effect.sleep(isOwnProc() ? 100 : 500)
})

/** While the scope is open, SIGTSTP does not suspend the CLI. Gives an effect that waits for the next one. */
export const catchSuspension: Effect.Effect<Effect.Effect<void>, never, Scope.Scope> = Effect.gen(function* () {
  const asked = yield* Queue.sliding<void>(1)
  yield* onSignals(["SIGTSTP"], () => Queue.offerUnsafe(asked, undefined))
  return Queue.take(asked)
})

/** Unlike SIGSTOP, this does nothing where there is no shell to continue us. Otherwise it returns once one has. */
const suspendSelf = Effect.sync(() => {
  const listeners = process.listeners("SIGTSTP")
  process.removeAllListeners("SIGTSTP").kill(process.pid, "SIGTSTP")
  for (const listener of listeners) process.on("SIGTSTP", listener)
})

/** The kernel would let a job in another session use the terminal even from the background. */
export const suspendUntilForeground: Effect.Effect<void> = Effect.gen(function* () {
  yield* suspendSelf
  if (isInBackground())
    yield* warn("The command has this terminal as its input, so it waits until custody is in the foreground.")
  yield* untilForeground
})

/**
 * For a job in our own process group, which gets Ctrl+Z, `fg` and `bg` by itself. The CLI is suspended only after the
 * leader, which may first restore the terminal, or may not be suspended at all.
 */
export const followLeader = Effect.fnUntraced(function* (
  asked: Effect.Effect<void>,
  job: Job,
): Effect.fn.Return<never, never, Scope.Scope> {
  // A leader such as `timeout` makes a group of its own without taking the terminal, and then gets no keys. That
  // group has no parent in the session, so the kernel would discard SIGTSTP.
  const passOn = (signal: NodeJS.Signals): Effect.Effect<void> =>
    getsKeyboardSignals() && stateOf(job.pid).isForeground === false
      ? Effect.ignore(job.signal(signal === "SIGTSTP" ? "SIGSTOP" : signal, { to: "tree" }))
      : Effect.void
  yield* Effect.forkScoped(Stream.runForEach(signals(["SIGINT", "SIGQUIT", "SIGTSTP"]), passOn), {
    startImmediately: true,
  })
  while (true) {
    yield* untilSuspended(asked, job)
    yield* suspendSelf
    if (stateOf(job.pid).isSuspended) yield* Effect.ignore(job.signal("SIGCONT", { to: "tree" }))
  }
})

/** For a job on pipes, which has no terminal to send it Ctrl+Z. */
export const suspendTreeOn = Effect.fnUntraced(function* (
  asked: Effect.Effect<void>,
  job: Job,
): Effect.fn.Return<never> {
  while (true) {
    yield* asked
    yield* Effect.ignore(job.signal("SIGSTOP", { to: "tree" }))
    yield* suspendUntilForeground
    yield* Effect.ignore(job.signal("SIGCONT", { to: "tree" }))
  }
})

/**
 * The kernel discards SIGTSTP for the first process group on a terminal, since no shell could continue it. So the
 * program runs below a shell with job control, which suspends itself whenever the program is suspended. That shell
 * outlives the stop signal, because its exit would hang up on the program. It recurses, because bash leaves a loop in
 * which a command is suspended. Its own messages are dropped.
 */
export const belowJobControl = (argv: ReadonlyArray<string>, stopSignal: NodeJS.Signals = "SIGTERM"): Argv => {
  const script = `exec 3>&2 2>/dev/null; trap : HUP ${stopSignal.slice(3)}
follow() {
  [ $1 -gt 128 ] && kill -0 %1 || exit $1
  kill -STOP $$; fg >/dev/null; follow $?
}
(exec "$@" 2>&3 3>&-); follow $?`
  // The sh of macOS is an old bash, which has job control only while its stderr is the terminal.
  return [process.platform === "darwin" ? "/bin/dash" : "/bin/sh", "-mc", script, "custody", ...argv]
}
