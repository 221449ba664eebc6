// One of a job's pipes, whose other end the keeper holds. A few bytes are cheapest through the keeper, and cost the
// host no descriptor. Once a pipe is busy, the host opens it too, through /proc, and moves the bytes itself.
import { closeSync, constants, fstatSync, openSync } from "node:fs"
import { attempt } from "../../model/attempt.ts"
import { Command, frame, stdioModes } from "./commands.ts"
import type { PipeAddress } from "./events.ts"
import type { KeeperConnection } from "./KeeperConnection.ts"

/** A chunk of this size shows that the pipe is too narrow. Only such pipes are widened, since each user has a quota. */
const bulkChunk = 32 * 1024

/** After this many smaller chunks, a pipe counts as busy too. */
const mostRelayed = 16

/** Bun and Deno cannot wait on a pipe that they have not made, so there the keeper relays all, as it does on a terminal. */
const canHoldPipes = process.versions.bun === undefined && process.versions.deno === undefined

export class KeeperPipe {
  /** Where the host can open the pipe. A terminal has no address. */
  address: PipeAddress | undefined
  readonly fd: number
  private readonly send: KeeperConnection["send"]
  private chunks = 0
  private isWide = false
  private wasTried = !canHoldPipes

  constructor(fd: number, send: KeeperConnection["send"]) {
    this.fd = fd
    this.send = send
  }

  /** Counts a chunk of this size. */
  countChunk(bytes: number): void {
    this.chunks++
    if (this.isWide || bytes < bulkChunk || this.address === undefined) return
    this.isWide = true
    this.send(frame(Command.widen, [this.fd]))
  }

  /**
   * Opens the pipe if it has become busy. The caller must close it. This is tried once, and the keeper relays if it
   * fails.
   */
  openIfBusy(): number | undefined {
    const { address } = this
    if (this.wasTried || address === undefined || (!this.isWide && this.chunks <= mostRelayed)) return undefined
    this.wasTried = true
    const { O_NOCTTY, O_NONBLOCK, O_RDONLY, O_WRONLY } = constants
    const flags = (stdioModes[this.fd]?.includes("input") ? O_WRONLY : O_RDONLY) | O_NONBLOCK | O_NOCTTY
    const opened = attempt(() => openSync(`/proc/${address.keeper}/fd/${address.descriptor}`, flags))
    if (opened === undefined) return undefined
    const stats = fstatSync(opened, { bigint: true })
    if (stats.isFIFO() && Number(BigInt.asUintN(32, stats.ino)) === address.inode) return opened
    closeSync(opened)
    return undefined
  }
}
