// The connection to one keeper: its greeting, replies and end. It carries one job after another.
import type { Socket } from "node:net"
import { Effect } from "../../effect.ts"
import { errnoName, errnoOf } from "../../model/errno.ts"
import { Condition } from "../../model/Condition.ts"
import { connectReading } from "../pipes/connect.ts"
import { Command, frame } from "./commands.ts"
import { type KeeperEvent, makeDecoder } from "./events.ts"
import type { HelperAddress } from "./Helper.ts"

/** The job that a connection carries. */
export interface KeeperListener {
  /** Gives `false` if the event is out of order. */
  readonly onEvent: (event: KeeperEvent) => boolean
  readonly onEnd: (reason: string) => void
}

/** Milliseconds that a keeper has to kill its job and hang up. */
const closeTime = 1000

export class KeeperConnection {
  listener: KeeperListener | undefined
  greeted = false
  /** Why it ended: an errno name or a sentence. By then the keeper or the helper has killed the job. */
  ended: string | undefined
  /** The processes that survived `close`, as pairs of pid and parent, if the keeper reported them. */
  survivors: ReadonlyArray<number> | undefined

  private readonly socket: Socket
  private readonly token: string
  private readonly awaitingReply: Array<(words: ReadonlyArray<number>) => void> = []
  private readonly changed = new Condition()
  private violation: string | undefined
  private closeTimer: NodeJS.Timeout | undefined
  private keepsHostAlive = true

  constructor({ path, token }: HelperAddress) {
    this.token = token
    const decode = makeDecoder((event) => this.receive(event))
    const onRead = (bytes: Buffer): void => {
      decode(bytes)
      // Waiters are woken after the whole read, so that one who learns of an exit also sees the events that came with
      // it.
      this.changed.fire()
    }
    this.socket = connectReading(path, onRead)
      .on("error", (error) => this.end(errnoOf(error)))
      .on("end", () => this.end("its keeper was killed"))
      .on("close", () => this.end("its keeper was killed"))
  }

  /** Whether it is open, and no reply is due. */
  get idle(): boolean {
    return this.greeted && this.open && this.awaitingReply.length === 0
  }

  private get open(): boolean {
    return this.ended === undefined && this.closeTimer === undefined
  }

  /** Sets whether the connection keeps the host alive. It always does while a reply is due. */
  keepHostAlive(keep: boolean): void {
    this.keepsHostAlive = keep
    this.updateRef()
  }

  send(command: Buffer): void {
    if (this.open) this.socket.write(command)
  }

  /** Sends a command and waits for its reply, which is empty if the connection ends first. */
  ask(command: Buffer): Effect.Effect<ReadonlyArray<number>> {
    return Effect.suspend(() => {
      let reply: ReadonlyArray<number> | undefined
      this.request(command, (words) => (reply = words))
      return Effect.map(
        this.until(() => reply !== undefined),
        () => reply ?? [],
      )
    })
  }

  /** Waits until events have made the condition true, or the connection has ended. */
  until(condition: () => boolean): Effect.Effect<void> {
    return this.changed.until(() => this.ended !== undefined || condition())
  }

  /** Tells the keeper to end its job and exit. The connection ends when it has, or after a second. */
  close(): void {
    if (!this.open) return
    if (!this.greeted) return this.end("it was closed")
    this.request(frame(Command.close), (words) => (this.survivors = words))
    // The immediate lets an answer be read that came while the host was busy.
    this.closeTimer = setTimeout(() => setImmediate(() => this.end("its keeper did not answer")), closeTime)
  }

  /** Gives up on a keeper that broke the protocol. */
  fault(reason: string): void {
    this.violation ??= reason
    if (this.greeted) this.send(frame(Command.hold, [1]))
    this.close()
  }

  /** Sends a command. `onReply` is called in order with the events, and not at all if the connection ends first. */
  request(command: Buffer, onReply: (words: ReadonlyArray<number>) => void): void {
    if (!this.open) return
    this.awaitingReply.push(onReply)
    this.updateRef()
    this.send(command)
  }

  private receive(event: KeeperEvent): void {
    if (this.violation !== undefined || this.ended !== undefined) return
    if (event._tag === "Fault") this.fault(event.reason)
    else if (!this.accept(event)) this.fault(`the event ${event._tag} was out of order`)
  }

  private accept(event: KeeperEvent): boolean {
    if (!this.greeted) {
      if (event._tag === "Failed") this.end(errnoName(event.errno))
      return (this.greeted = event._tag === "Hello" && event.token === this.token)
    }
    if (event._tag !== "Reply") return this.listener?.onEvent(event) ?? false
    const onReply = this.awaitingReply.shift()
    onReply?.(event.words)
    this.updateRef()
    return onReply !== undefined
  }

  private end(reason: string): void {
    if (this.ended !== undefined) return
    this.ended = this.violation ?? reason
    clearTimeout(this.closeTimer)
    this.socket.destroy()
    this.listener?.onEnd(this.ended)
    this.changed.fire()
  }

  private updateRef(): void {
    if (this.ended !== undefined) return
    if (this.keepsHostAlive || this.awaitingReply.length > 0) this.socket.ref()
    else this.socket.unref()
  }
}
