// Passes the protocol between a client and a server, and ends in place of one message, whichever way that goes.
export const relay = ([fromClient, toClient], [fromServer, toServer], count, end) => {
  let [left, isOver] = [count, false]
  const finish = (wasCut) => isOver || ((isOver = true), end(wasCut))
  const pass = (from, to) => {
    let [bytes, isGreeted] = [Buffer.alloc(0), false]
    const nextLength = () => {
      if (!isGreeted) return bytes.indexOf("\n") + 1 || Infinity
      return bytes.length < 8 ? Infinity : 8 + bytes.readUInt32BE(0) + bytes.readUInt32BE(4)
    }
    to.on("error", () => {})
    from.on("error", () => finish(false)).on("end", () => finish(false))
    from.on("data", (piece) => {
      bytes = Buffer.concat([bytes, piece])
      for (let length; !isOver && (length = nextLength()) <= bytes.length; bytes = bytes.subarray(length)) {
        // The greeting and heartbeats are no messages.
        if (isGreeted && length > 8 && left-- === 0) return finish(true)
        to.write(bytes.subarray(0, length))
        isGreeted = true
      }
    })
  }
  pass(fromClient, toServer)
  pass(fromServer, toClient)
}
