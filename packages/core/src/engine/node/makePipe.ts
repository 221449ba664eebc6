// Makes one kernel pipe: by the watchdog on Linux, and otherwise as a FIFO whose name is removed at once.
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { Effect, type Scope } from "effect"
import { type HeldPipe, holdPipe, openEnds } from "../files/kernelPipe.ts"
import type { Platform } from "../platform.ts"
import type { Watchdog } from "./Watchdog.ts"

/** `unblocked` names the end that the host is to use itself. Gives `undefined` if no pipe can be had. */
export type MakePipe = (unblocked?: "read" | "write") => Effect.Effect<HeldPipe | undefined, never, Scope.Scope>

const fromFifo = (run: Platform["run"], unblocked: Parameters<MakePipe>[0]): ReturnType<MakePipe> =>
  Effect.acquireUseRelease(
    Effect.try(() => mkdtempSync(join(tmpdir(), "custody-pipe-"))),
    (folder) =>
      Effect.andThen(
        Effect.uninterruptible(Effect.tryPromise(() => run("mkfifo", [join(folder, "pipe")]))),
        holdPipe(() => openEnds(join(folder, "pipe"), unblocked)),
      ),
    (folder) => Effect.sync(() => rmSync(folder, { recursive: true, force: true })),
  ).pipe(Effect.orElseSucceed(() => undefined))

/** The maker of one engine's pipes. */
export const pipeMaker = ({ os, run }: Platform, watchdog: Watchdog): MakePipe =>
  Effect.fnUntraced(function* (unblocked) {
    // Deno makes no socket from a descriptor that it has opened as a file, so the host could not use its end.
    if (os === "win32" || process.versions.deno !== undefined) return undefined
    return (os === "linux" ? yield* watchdog.pipe(unblocked) : undefined) ?? (yield* fromFifo(run, unblocked))
  })
