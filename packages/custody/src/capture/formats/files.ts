// Reads text files of a bounded size, and writes files whole or not at all.
import { randomBytes } from "node:crypto"
import { createReadStream } from "node:fs"
import { lstat, open, realpath, rename, rm, stat, writeFile } from "node:fs/promises"
import { dirname, join } from "node:path"
import { Effect, Schema } from "../../effect.ts"
import { errnoOf } from "../../model/errno.ts"

/** A scenario's or a recording's file cannot be read or written, or a recording is not valid. */
export class CaptureFileError extends Schema.TaggedError<CaptureFileError>()("CaptureFileError", {
  reason: Schema.Literals(["Unreadable", "Unwritable", "TooLarge", "Malformed"]),
  message: Schema.String,
}) {}

/** `place` is such as "line 3". */
export const malformed = (place: string, problem: string): CaptureFileError =>
  new CaptureFileError({ reason: "Malformed", message: `Invalid recording, ${place}: ${problem}.` })

export const tooLarge = (what: string, maxBytes: number): CaptureFileError =>
  new CaptureFileError({ reason: "TooLarge", message: `${what} is over the ceiling of ${maxBytes / 2 ** 20} MiB.` })

const causes: Readonly<Record<string, string>> = {
  EISDIR: "it is a folder",
  ENOTDIR: "a part of its path is not a folder",
  EACCES: "permission is denied",
  ENOSPC: "the disk is full",
  ERR_ENCODING_INVALID_ENCODED_DATA: "it is not UTF-8 text, so save it as that",
}

const causeOf = (error: unknown, missing: string): string =>
  errnoOf(error) === "ENOENT" ? `${missing} does not exist` : (causes[errnoOf(error)] ?? String(error))

/** Windows tools save UTF-16, which starts with a byte order mark. */
const decoderFor = (start: Buffer): InstanceType<typeof TextDecoder> =>
  new TextDecoder({ fffe: "utf-16le", feff: "utf-16be" }[start.toString("hex", 0, 2)] ?? "utf-8", { fatal: true })

/** A pipe has no size to ask for, so the reading itself is bounded too. A last character that is cut off is left out. */
const readAtMost = async (path: string, maxBytes: number, signal: AbortSignal): Promise<string | undefined> => {
  if ((await stat(path)).size > maxBytes) return undefined
  const file = createReadStream(path, { end: maxBytes, highWaterMark: 2 ** 20, signal })
  let decoder: ReturnType<typeof decoderFor> | undefined
  let text = ""
  for await (const bytes of file) text += (decoder ??= decoderFor(bytes)).decode(bytes, { stream: true })
  return file.bytesRead > maxBytes ? undefined : text
}

export const readText = (path: string, maxBytes: number): Effect.Effect<string, CaptureFileError> =>
  Effect.tryPromise({
    try: (signal) => readAtMost(path, maxBytes, signal),
    catch: (error) =>
      new CaptureFileError({ reason: "Unreadable", message: `Cannot read ${path}: ${causeOf(error, "it")}.` }),
  }).pipe(
    Effect.filterOrFail(
      (text) => text !== undefined,
      () => tooLarge(path, maxBytes),
    ),
  )

/** These name an open descriptor. They are appended to, since whoever opened it has emptied it if that was wanted. */
const descriptorPaths = /^\/(?:dev\/(?:stdout|stderr|fd\/\d+)|proc\/\w+\/fd\/\d+)$/

const replace = async (path: string, text: string): Promise<void> => {
  if (descriptorPaths.test(path)) return writeFile(path, text, { flag: "a" })
  // A rename would replace a device such as /dev/null, or a link, rather than write to it.
  const existing = await stat(path).catch(() => undefined)
  const entry = existing ?? (await lstat(path).catch(() => undefined))
  if (entry !== undefined && !entry.isFile()) return writeFile(path, text, { mode: 0o600 })
  const target = existing === undefined ? path : await realpath(path)
  const temporary = join(dirname(target), `.capture-${randomBytes(8).toString("hex")}.tmp`)
  const file = await open(temporary, "wx", existing === undefined ? 0o600 : existing.mode & 0o777)
  try {
    await writeFile(file, text)
    await file.sync()
    await rename(temporary, target)
  } finally {
    await Promise.all([file.close(), rm(temporary, { force: true })])
  }
}

/** A reader sees the old file or the new one, never a part. A new file is private to the user. */
export const writeAtomically = (path: string, text: string): Effect.Effect<void, CaptureFileError> =>
  Effect.uninterruptible(
    Effect.tryPromise({
      try: () => replace(path, text),
      catch: (error) => {
        const message = `Cannot write ${path}: ${causeOf(error, "its folder")}.`
        return new CaptureFileError({ reason: "Unwritable", message })
      },
    }),
  )
