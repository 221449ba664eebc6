// The host's umask, and that of a job which the host runs for a client.
import type { Spec } from "./Engine.ts"
import { fieldOf, ownStatus } from "./procfs.ts"

/** `process.umask()` would set the mask to 0 for a moment, under the feet of threads that are creating files. */
export const readUmask = (status: string = ownStatus()): number => {
  const umask = fieldOf(status, "Umask")
  return umask === undefined ? process.umask() : Number.parseInt(umask, 8)
}

/** Runs a synchronous step under the job's umask. Only a server changes its mask, and all its own files are private. */
export const withUmask = <A>({ client }: Spec, step: () => A): A => {
  if (client === undefined) return step()
  const own = process.umask(client.umask)
  try {
    return step()
  } finally {
    process.umask(own)
  }
}
