import { Deferred, Effect, Exit } from "effect"
import {
  type Delivery,
  type LeaderExit,
  type Outlet,
  Pulse,
  type Size,
  type Spec,
  type Target,
  type Tree,
} from "#internal"
import type { FakeProcess } from "./FakeProcess.ts"

const harmless = new Set(["SIGCONT", "SIGWINCH", "SIGCHLD"])

class FakeOutlet implements Outlet {
  private readonly unread: Array<Buffer> = []
  private onData: ((bytes: Buffer) => void) | undefined
  private paused = false

  read(onData: (bytes: Buffer) => void): void {
    this.onData = onData
    this.deliver()
  }

  pause(): void {
    this.paused = true
  }

  resume(): void {
    this.paused = false
    this.deliver()
  }

  write(bytes: Buffer): void {
    this.unread.push(bytes)
    this.deliver()
  }

  deliver(evenIfPaused = false): void {
    while (this.onData !== undefined && (evenIfPaused || !this.paused)) {
      const bytes = this.unread.shift()
      if (bytes === undefined) return
      this.onData(bytes)
    }
  }
}

interface Member {
  readonly process: FakeProcess
  readonly ppid: number
  readonly signals: Array<string>
}

/** The fake processes of one job, and the `Tree` through which the job sees them. */
export class FakeTree {
  readonly leader: FakeProcess
  readonly exit = Deferred.makeUnsafe<LeaderExit>()
  private readonly spec: Spec
  private readonly nextPid: () => number
  private readonly members = new Map<number, Member>()
  private readonly outlets = new Map<number, FakeOutlet>([[1, new FakeOutlet()]])
  private readonly changed = new Pulse()
  private readonly shared: { input: Buffer; inputClosed: boolean; size: Size | undefined }

  constructor(spec: Spec, nextPid: () => number) {
    const { io } = spec
    this.spec = spec
    this.nextPid = nextPid
    this.shared = {
      input: Buffer.alloc(0),
      inputClosed: io._tag === "Pipes" && io.fds[0] !== "input",
      size: io._tag === "Pty" ? { cols: io.cols, rows: io.rows } : undefined,
    }
    if (io._tag === "Pipes" && io.fds[2] === "output") this.outlets.set(2, new FakeOutlet())
    this.leader = this.spawn(spec.argv, process.pid)
  }

  get tree(): Tree {
    const { shared } = this
    const processes = (): ReadonlyArray<FakeProcess> => [...this.members.values()].map(({ process }) => process)
    const write = (chunks: ReadonlyArray<Uint8Array>): boolean => {
      if (this.members.size === 0) return false
      shared.input = Buffer.concat([shared.input, ...chunks])
      this.changed.fire()
      return true
    }
    const inlet = {
      write: (...chunks: ReadonlyArray<Uint8Array>) => Effect.sync(() => write(chunks)),
      end: Effect.sync(() => void (shared.inputClosed = true)),
    }
    const resize = (size: Size): Effect.Effect<void> => Effect.sync(() => void (shared.size = size))
    return {
      pid: this.leader.pid,
      engine: "fake",
      inputs: new Map(shared.inputClosed ? [] : [[0, inlet]]),
      outputs: this.outlets,
      terminal: shared.size && { resize, canonical: Effect.succeed(true) },
      exit: Deferred.await(this.exit),
      members: Effect.sync(() =>
        [...this.members.values()].map(({ process: { pid, argv }, ppid }) => ({ pid, ppid, argv })),
      ),
      emptied: this.changed.until(() => this.members.size === 0),
      signal: (signal, target) => Effect.sync(() => this.signal(signal, target)),
      drain: Effect.sync(() => this.outlets.forEach((outlet) => outlet.deliver(true))),
      release: (pids) => Effect.sync(() => pids.forEach((pid) => this.members.delete(pid))),
      setHeld: () => Effect.void,
      ports: Effect.sync(() => processes().flatMap(({ ports }) => ports)),
      wantsInput: Effect.sync(() => processes().some(({ wantsInput }) => wantsInput)),
      onDiagnostic: () => {},
    }
  }

  signal(signal: string, target: Target): Delivery {
    const failures: Array<Delivery["failures"][number]> = []
    let leader = false
    for (const [pid, { process, signals }] of Array.from(this.members)) {
      if (target === "leader" ? process !== this.leader : typeof target !== "string" && !target.includes(pid)) continue
      signals.push(signal)
      const response = process.onSignal(signal)
      if (response === "refuse") failures.push({ pid, code: "EPERM" })
      else if (response === "die" || signal === "SIGKILL") process.kill(signal)
      else if (response !== "ignore") process.exit(response)
      leader ||= process === this.leader && response !== "refuse"
    }
    return { leader, failures }
  }

  private spawn(argv: ReadonlyArray<string>, ppid: number): FakeProcess {
    const { shared, spec } = this
    const pid = this.nextPid()
    const signals: Array<string> = []
    let alive = true
    const end = (exit: LeaderExit): void => {
      if (!alive) return
      alive = false
      this.members.delete(pid)
      if (process === this.leader) Deferred.doneUnsafe(this.exit, Exit.succeed(exit))
      this.changed.fire()
    }
    const process: FakeProcess = {
      pid,
      argv,
      cwd: spec.cwd,
      env: spec.env,
      signals,
      get alive() {
        return alive
      },
      get input() {
        return shared.input.toString()
      },
      get inputClosed() {
        return shared.inputClosed
      },
      get size() {
        return shared.size
      },
      onSignal: (signal) => (harmless.has(signal) ? "ignore" : "die"),
      ports: [],
      wantsInput: false,
      write: (data, stream) => {
        if (alive) (this.outlets.get(stream === "stderr" ? 2 : 1) ?? this.outlets.get(1))?.write(Buffer.from(data))
      },
      exit: (exitCode) => end({ _tag: "Exited", exitCode }),
      kill: (signal) => end({ _tag: "Signaled", signal }),
      fork: (childArgv) => this.spawn(childArgv, pid),
      awaitInput: (text) => this.changed.until(() => shared.input.includes(text)),
    }
    this.members.set(pid, { process, ppid, signals })
    return process
  }
}
