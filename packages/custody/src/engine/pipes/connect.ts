import { connect, type Socket } from "node:net"

/** One buffer serves every connection. A new one for each read would double the garbage of a stream. */
let readBuffer: Buffer | undefined

/** Connects to a Unix socket. `onRead` must copy what it keeps, since the next read reuses the memory. */
export const connectReading = (path: string, onRead: (bytes: Buffer) => void): Socket => {
  // An older Bun gives bytes of its own, and leaves the socket's buffer untouched.
  const callback = (length: number, { buffer, byteOffset }: Uint8Array): true => {
    onRead(Buffer.from(buffer, byteOffset, length))
    return true
  }
  return connect({ path, onread: { buffer: (readBuffer ??= Buffer.allocUnsafeSlow(512 * 1024)), callback } })
}
