// Makes one kernel pipe: by the watchdog on Linux, and otherwise as a FIFO whose name is removed at once.
import { mkdtempSync, rmdirSync, unlinkSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { Effect, type Scope } from "effect"
import { attempt } from "../../model/attempt.ts"
import { errnoOf } from "../../model/errno.ts"
import { type HeldPipe, holdPipe, openEnds } from "../files/kernelPipe.ts"
import type { Platform } from "../platform.ts"
import type { Watchdog } from "./Watchdog.ts"

/**
 * `nonBlocking` names the end that the host is to use itself. It gives `undefined` where the host could not use a pipe, and
 * fails with the errno if none can be made.
 */
export type MakePipe = (nonBlocking?: "read" | "write") => Effect.Effect<HeldPipe | undefined, string, Scope.Scope>

const fromFifo = (run: Platform["run"], nonBlocking: Parameters<MakePipe>[0]): ReturnType<MakePipe> =>
  Effect.acquireUseRelease(
    Effect.try({ try: () => mkdtempSync(join(tmpdir(), "custody-pipe-")), catch: errnoOf }),
    (folder) =>
      Effect.andThen(
        Effect.uninterruptible(Effect.tryPromise({ try: () => run("mkfifo", [join(folder, "pipe")]), catch: errnoOf })),
        holdPipe(() => openEnds(join(folder, "pipe"), nonBlocking)),
      ),
    // A recursive removal would need a descriptor, and those may have run out.
    (folder) =>
      Effect.sync(() => {
        attempt(() => unlinkSync(join(folder, "pipe")))
        attempt(() => rmdirSync(folder))
      }),
  )

/** The maker of one engine's pipes. */
export const pipeMaker = ({ os, run }: Platform, watchdog: Watchdog): MakePipe =>
  Effect.fnUntraced(function* (nonBlocking) {
    // Deno makes no socket from a descriptor that it has opened as a file, so the host could not use its end.
    if (os === "win32" || process.versions.deno !== undefined) return undefined
    return (os === "linux" ? yield* watchdog.pipe(nonBlocking) : undefined) ?? (yield* fromFifo(run, nonBlocking))
  })
