// One descriptor, kept back for reading /proc. Without it, a job that ends while the host has none to spare would seem
// to have left nothing behind. Descriptors belong to the process, so all engines share it.
import { closeSync, openSync } from "node:fs"
import { attempt } from "../model/attempt.ts"
import { isShortage } from "./headroom.ts"

const claims = new Set<unknown>()
let reserve: number | undefined

const refill = (): void => {
  reserve ??= attempt(() => openSync("/dev/null", "r"))
}

const spend = (): void => {
  if (reserve !== undefined) closeSync(reserve)
  reserve = undefined
}

/** Keeps the reserve until the function that it gives has been called. */
export const claimReserve = (): (() => void) => {
  const release = (): void => {
    if (claims.delete(release) && claims.size === 0) spend()
  }
  claims.add(release)
  refill()
  return release
}

/** Runs a read that needs one descriptor and closes it again, with the reserve if there is no other. */
export const withReserve = <A>(read: () => A): A => {
  try {
    return read()
  } catch (error) {
    if (reserve === undefined || !isShortage(error)) throw error
    spend()
    return read()
  } finally {
    if (claims.size > 0) refill()
  }
}
