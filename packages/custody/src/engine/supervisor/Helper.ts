// The helper process, which forks a keeper for each connection from the host.
import { type ChildProcess, spawn } from "node:child_process"
import { Deferred, Effect } from "../../effect.ts"
import { errnoOf } from "../../model/errno.ts"
import { needRoomToSpawn } from "../descriptorLimit.ts"
import { inheritedMarker } from "../marker.ts"
import { setRef, type Stdio } from "../spawn.ts"
import { withExecutable } from "../binary.ts"
import { version } from "./commands.ts"
import { KeeperConnection } from "./KeeperConnection.ts"

/** Where a helper listens, and the token by which its keepers are known. */
export interface HelperAddress {
  readonly path: string
  readonly token: string
}

// Node 20 pads a shorter abstract address with NULs, and later versions do not. Bun refuses the full length.
const addressLength = process.versions.bun === undefined ? "107" : "106"

const greeting = /^custody-supervisor (\d+) (\w+) (\w+)\n$/

/** How a helper begins its line when the system lacks something that it needs. The reason follows. */
export const declines = "custody-supervisor declines: "

const addressIn = (line: string): HelperAddress | string => {
  if (line.startsWith(declines)) return line.trim()
  const [, spoken, name, token] = greeting.exec(line) ?? []
  if (token === undefined) return `it said ${JSON.stringify(line.slice(0, 200).trim())}`
  return Number(spoken) === version ? { path: `\0${name}`, token } : `it speaks version ${spoken}, not ${version}`
}

/**
 * With `"lend"` a helper has the host's standard descriptors, for its jobs. With `"join"` it also stays in the host's
 * session, and puts its jobs in the host's process group, so that they have the host's terminal.
 */
export type HelperMode = "plain" | "lend" | "join"

/** A helper has its own process group, so that Ctrl-C does not reach it. */
const spawnHelper = (binary: string, mode: HelperMode): ChildProcess => {
  const stdio: Array<Stdio> = mode === "plain" ? ["pipe", "pipe", "ignore"] : [0, "pipe", "ignore", "pipe", 1, 2]
  const args = mode === "plain" ? [addressLength] : [addressLength, mode]
  needRoomToSpawn(stdio)
  return withExecutable(binary, (file) =>
    spawn(file, args, { cwd: "/", env: inheritedMarker(), detached: mode !== "join", stdio }),
  )
}

/** Milliseconds that closing waits for the helper to exit. */
const exitTime = 1000

/** Making one starts the process, which never keeps the host alive. */
export class Helper {
  private readonly child: ChildProcess | undefined
  private readonly exited: Promise<unknown> | undefined
  private readonly mode: HelperMode
  private readonly identity: string
  private readonly greeted = Deferred.makeUnsafe<HelperAddress | string>()
  private isListening = false
  private isDismissed = false
  /** The keeper of a job that left nothing behind. It saves the next job a connection and a fork. */
  private spare: KeeperConnection | undefined

  /** Waits for the helper's address, or else gives an errno name or a sentence on why it does not run. */
  readonly address: Effect.Effect<HelperAddress | string> = Deferred.await(this.greeted)

  constructor(binary: string, mode: HelperMode, identity: string) {
    this.mode = mode
    this.identity = identity
    try {
      const child = (this.child = spawnHelper(binary, mode))
      this.exited = new Promise((resolve) => child.on("exit", resolve).on("error", resolve))
      this.listenTo(child)
    } catch (error) {
      this.onGreeting(errnoOf(error))
    }
  }

  /** Whether a host with these credentials may start jobs here. */
  serves(identity: string): boolean {
    return identity === this.identity && !this.isDismissed
  }

  /** Gives a connection to a keeper that has no job. */
  connect(address: HelperAddress): KeeperConnection {
    const spare = this.spare
    this.spare = undefined
    return spare?.idle ? spare : new KeeperConnection(address)
  }

  /** Offers a connection whose job is over. Gives whether it was kept for the next job. */
  giveBack(connection: KeeperConnection): boolean {
    // A keeper whose job is in the host's session has left that session, and so cannot start another there.
    if (this.mode === "join" || this.spare !== undefined || this.isDismissed) return false
    this.spare = connection
    return true
  }

  /** Takes no more jobs. The helper exits after those that it has. */
  dismiss(): void {
    this.spare?.close()
    this.spare = undefined
    this.isDismissed = true
    this.lifeline?.destroy()
    // Until it listens it has no jobs, and may be some other program altogether.
    if (!this.isListening && this.child?.pid !== undefined) this.child.kill("SIGKILL")
  }

  /** Dismisses the helper, and waits at most a second for it to exit. */
  readonly close: Effect.Effect<void> = Effect.callback<void>((resume) => {
    this.dismiss()
    const done = (): void => {
      clearTimeout(timer)
      resume(Effect.void)
    }
    const timer = setTimeout(done, exitTime)
    void Promise.resolve(this.exited).then(done)
  })

  /** The pipe whose end tells the helper that its host has gone. */
  private get lifeline(): ChildProcess["stdio"][3] {
    return this.child?.stdio?.[this.mode === "plain" ? 0 : 3]
  }

  private listenTo(child: ChildProcess): void {
    const dismiss = (): void => this.dismiss()
    let line = ""
    child.on("exit", dismiss)
    child.on("error", (error) => this.onGreeting(errnoOf(error)))
    child.on("close", (code, signal) => this.onGreeting(`it ended at once, with ${signal ?? `code ${code}`}`))
    // The streams are missing if there were no descriptors for them.
    this.lifeline?.on("error", dismiss)
    child.stdout?.on("error", dismiss).on("data", (chunk) => {
      line += chunk
      if (line.includes("\n") || line.length > 1024) this.onGreeting(addressIn(line))
    })
  }

  private onGreeting(address: HelperAddress | string): void {
    if (Deferred.isDoneUnsafe(this.greeted)) return
    this.isListening = typeof address !== "string"
    if (!this.isListening) this.dismiss()
    this.child?.stdout?.destroy()
    for (const handle of [this.child, this.lifeline]) setRef(handle, false)
    Deferred.doneUnsafe(this.greeted, Effect.succeed(address))
  }
}
