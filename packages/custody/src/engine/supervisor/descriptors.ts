// Node cannot send a descriptor over a socket, so the host and a keeper open each other's through /proc.
import { fstatSync, statSync } from "node:fs"
import { Effect, type Scope } from "effect"
import { attempt } from "../../model/attempt.ts"
import type { KernelPipe } from "../Engine.ts"
import type { Handover } from "../files/handover.ts"
import { holdPipe, openEnds } from "../files/kernelPipe.ts"
import { Command, frame, type Reopening } from "./commands.ts"
import type { Address } from "./Helper.ts"
import type { Keepers } from "./Keepers.ts"

/** A host that has changed its user has its /proc folder given to root, and so closed to its keepers. */
export const isHostOpen = (): boolean => attempt(() => statSync("/proc/self/fd").uid) === process.geteuid?.()

/** By the child's descriptor. The host's standard descriptors need none, since a helper can inherit them. */
export const reopeningsOf = ({ spec: { io }, files }: Handover): ReadonlyArray<Reopening | undefined> =>
  (io._tag === "Pty" ? [] : io.fds).map((fd, index) => {
    if (typeof fd !== "number" || fd <= 2) return undefined
    const file = files.get(index)
    return {
      path: file === undefined || isHostOpen() ? `/proc/${process.pid}/fd/${fd}` : file.path,
      inode: Number(BigInt.asUintN(32, fstatSync(fd, { bigint: true }).ino)),
      append: file?.mode === "append",
    }
  })

/** Has an idle keeper make a pipe. */
export const pipeFrom = (
  keepers: Keepers,
  address: Address,
): Effect.Effect<KernelPipe | undefined, never, Scope.Scope> =>
  Effect.acquireUseRelease(
    Effect.sync(() => keepers.take(address)),
    Effect.fnUntraced(function* (link) {
      yield* link.until(() => link.greeted)
      const [keeper, fd] = yield* link.ask(frame(Command.pipe, [1]))
      const open = holdPipe(() => (fd === undefined ? undefined : openEnds(`/proc/${keeper}/fd/${fd}`)))
      const pipe = yield* Effect.orElseSucceed(open, () => undefined)
      // The keeper must still answer, or else its pid could have been reused while we opened its descriptors.
      yield* link.ask(frame(Command.pipe, [0]))
      return link.idle ? pipe : undefined
    }),
    (link, exit) =>
      Effect.sync(() => {
        if (exit._tag === "Success" && link.idle && keepers.giveBack(link)) link.keepHostAlive(false)
        else link.close()
      }),
  )
