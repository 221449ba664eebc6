// The state of one job, as its keeper has reported it. Each event is checked against what may come next.
import { Effect } from "../../effect.ts"
import { errnoName } from "../../model/errno.ts"
import type { Descriptor, LeaderExit, Spec, TreeExit } from "../Engine.ts"
import { Command, frame } from "./commands.ts"
import type { KeeperEvent } from "./events.ts"
import { Leaders } from "./Leaders.ts"
import type { KeeperConnection, KeeperListener } from "./KeeperConnection.ts"
import type { Reaped } from "../usage/Meter.ts"
import { KeeperInput } from "./KeeperInput.ts"
import { KeeperOutput } from "./KeeperOutput.ts"
import { makeDiagnostics, warnOfSurvivors } from "../treeParts.ts"

/** They follow one another in this order, except that `failed` takes the place of `running` and all after it. */
type JobPhase = "new" | "requested" | "forked" | "failed" | "running" | "exited" | "emptied"

export class KeeperJob implements KeeperListener {
  phase: JobPhase = "new"
  readonly leaders: Leaders
  reaped: Reaped = { cpu: 0, largest: 0 }
  /** The inode of its input pipe, or the device of its terminal. */
  inputId = 0
  /** The errno name, if `failed`. */
  failure: string | undefined
  hasHungUp = false
  /** As in `Tree`. */
  lostOutputs: ReadonlyArray<number> = []
  /** Whether its scope has begun to close. */
  closed = false
  readonly diagnostics = makeDiagnostics()
  readonly inputs = new Map<number, KeeperInput>()
  readonly outputs = new Map<number, KeeperOutput>()

  /** It is unset once it has ended or passed to the next job, which makes every later operation a no-op. */
  private connection: KeeperConnection | undefined
  private lost: LeaderExit = { _tag: "Lost", message: "Its scope closed before it was seen to end." }
  private held = true
  private hasReleased = false

  constructor(connection: KeeperConnection, { io, pipeTo = [] }: Spec) {
    this.leaders = new Leaders(1 + pipeTo.length)
    this.connection = connection
    connection.listener = this
    connection.keepHostAlive(true)
    const send: KeeperConnection["send"] = (command) => this.connection?.send(command)
    const request: KeeperConnection["request"] = (command, onReply) => this.connection?.request(command, onReply)
    const fds: ReadonlyArray<Descriptor> = io._tag === "Pty" ? ["input", "output"] : io.fds
    for (const [fd, kind] of fds.entries()) {
      if (kind === "input") this.inputs.set(fd, new KeeperInput(fd, send, io._tag === "Pty" ? "terminal" : "pipe"))
      if (kind === "output") this.outputs.set(fd, new KeeperOutput(fd, { send, request }, () => this.updateRef()))
    }
  }

  /** Waits until the job runs or has failed to start, or until the connection has ended. */
  start(command: Buffer): Effect.Effect<void> {
    const send = Effect.suspend(() => {
      if (this.closed) return Effect.void
      this.phase = "requested"
      this.connection?.send(command)
      return this.until(() => this.phase !== "requested" && this.phase !== "forked")
    })
    // The command holds the environment, so it waits until the keeper has shown its token.
    const greeted = this.until(() => this.connection?.greeted === true)
    return Effect.andThen(greeted, send)
  }

  until(condition: () => boolean): Effect.Effect<void> {
    return Effect.suspend(() =>
      this.connection === undefined || condition() ? Effect.void : this.connection.until(condition),
    )
  }

  /**
   * Sends a command and waits for its reply. If no member or output is left to ask about, the reply is empty at once.
   */
  ask(command: () => Buffer, about: "members" | "output" = "members"): Effect.Effect<ReadonlyArray<number>> {
    return Effect.suspend(() => {
      const gone = about === "members" ? this.phase === "emptied" : !this.isRelaying
      return gone || this.connection === undefined ? Effect.succeed([]) : this.connection.ask(command())
    })
  }

  release(pids: ReadonlyArray<number>): Effect.Effect<unknown> {
    return this.ask(() => {
      this.hasReleased = true
      return frame(Command.release, pids)
    })
  }

  setHeld(held: boolean): Effect.Effect<unknown> {
    return this.ask(() => {
      this.held = held
      for (const end of [...this.inputs.values(), ...this.outputs.values()]) end.setRef(held)
      this.updateRef()
      return frame(Command.hold, [+held])
    })
  }

  /**
   * Ends the job. If nothing is left of it, the connection is offered to `reuse`, which gives whether it has kept it.
   */
  close(reuse: (connection: KeeperConnection) => boolean): Effect.Effect<void> {
    return Effect.suspend(() => {
      this.closed = true
      const connection = this.connection
      if (connection === undefined) return Effect.sync(() => this.endOutputs(true))
      const leftNothing = this.phase === "failed" || (this.finished && !this.hasReleased && !this.isWriting)
      if (leftNothing && connection.idle && reuse(connection)) {
        this.connection = connection.listener = undefined
        connection.keepHostAlive(false)
        this.closeInputs()
        return Effect.void
      }
      connection.close()
      return Effect.andThen(
        connection.until(() => false),
        Effect.suspend(() => this.logSurvivors(connection)),
      )
    })
  }

  onEvent(event: KeeperEvent): boolean {
    switch (event._tag) {
      case "Forked":
        this.advance("requested", "forked")
        return this.phase === "forked" && this.leaders.onForked(event.pid)
      case "Started":
        if (this.phase !== "forked" || !this.leaders.onStarted(event.startTime)) return false
        this.inputId = event.input
        if (this.leaders.allStarted) this.phase = "running"
        return true
      case "Piped": {
        const end = this.inputs.get(event.fd) ?? this.outputs.get(event.fd)
        if (this.phase !== "requested" || end === undefined) return false
        end.pipe.address = event
        return true
      }
      case "Failed":
        if (!this.advance("requested", "failed") && !this.advance("forked", "failed")) return false
        this.failure = errnoName(event.errno)
        return true
      case "Output":
      case "Ended": {
        const output = this.outputs.get(event.fd)
        if (!this.leaders.allStarted || !output?.isRelayed) return false
        if (event._tag === "Output") output.relay(event.bytes)
        else output.end()
        return true
      }
      case "Written":
        return this.inputs.get(event.fd)?.written(event.taken) ?? false
      case "Exited":
        if (this.phase !== "running" || !this.leaders.onExited(event.stage, event.exitCode, event.signal)) return false
        if (this.leaders.allExited) this.phase = "exited"
        return true
      case "HungUp":
        this.hasHungUp = true
        return this.phase === "exited"
      case "Used":
        this.reaped = event
        return this.leaders.allStarted
      case "Emptied":
        if (!this.advance("exited", "emptied")) return false
        this.hasReleased ||= event.hasReleased
        this.updateRef()
        return true
      default:
        return false
    }
  }

  onEnd(reason: string): void {
    this.connection = undefined
    const letGo = this.closed && (!this.held || this.hasReleased)
    if (this.phase !== "failed" && !letGo) this.leaders.kill()
    if (!this.closed && !this.finished) this.reportLoss(`Supervision was lost: ${reason}.`)
    this.closeInputs()
    this.endOutputs(this.closed)
  }

  /** The pid is known from the phase `forked` on. */
  get pid(): number {
    return this.leaders.pid
  }

  /** This is final once `leaderExited` is true or the connection has ended. */
  get exit(): TreeExit {
    return this.leaders.exit(this.lost)
  }

  /** Whether the keeper will report nothing more about its members. */
  get isOver(): boolean {
    return this.phase === "emptied" || this.connection === undefined
  }

  get leaderExited(): boolean {
    return this.phase === "exited" || this.phase === "emptied"
  }

  private reportLoss(message: string): void {
    if (this.leaderExited) {
      this.diagnostics.report(message)
      this.lostOutputs = [...this.outputs].flatMap(([fd, { ended }]) => (ended ? [] : [fd]))
    } else this.lost = { _tag: "Lost", message }
  }

  /** A pipe that the host reads itself does not end with the connection, so it is ended only with `all`. */
  private endOutputs(all: boolean): void {
    for (const output of this.outputs.values()) if (all || output.isRelayed) output.end()
  }

  private closeInputs(): void {
    for (const input of this.inputs.values()) input.close()
  }

  private get isWriting(): boolean {
    return [...this.inputs.values()].some((input) => input.busy)
  }

  private get isRelaying(): boolean {
    return [...this.outputs.values()].some((output) => output.isRelayed)
  }

  private get finished(): boolean {
    return this.phase === "emptied" && [...this.outputs.values()].every((output) => output.ended)
  }

  private advance(from: JobPhase, to: JobPhase): boolean {
    if (this.phase !== from) return false
    this.phase = to
    return true
  }

  private updateRef(): void {
    this.connection?.keepHostAlive(this.held && (!this.finished || this.isWriting))
  }

  private logSurvivors({ survivors, ended }: KeeperConnection): Effect.Effect<void> {
    if (!this.held || this.pid === 0 || this.phase === "failed" || this.phase === "emptied") return Effect.void
    if (survivors === undefined) return Effect.logWarning(`The tree of process ${this.pid} may have survived: ${ended}`)
    return warnOfSurvivors(survivors.filter((_, index) => index % 2 === 0))
  }
}
