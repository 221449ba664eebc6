import { readdirSync } from "node:fs"
import { join } from "node:path"

/** A command that connects to the one socket in a test's folder of sockets, and prints `reached` or `hidden`. */
export const knockAt = (sockets, seenAs = sockets) => {
  const [name] = readdirSync(sockets)
  const connect = "socket.socket(socket.AF_UNIX).connect_ex(sys.argv[1])"
  return `python3 -c 'import socket, sys; print("hidden" if ${connect} else "reached")' ${join(seenAs, name)}`
}
