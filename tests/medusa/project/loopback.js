// Loaded before Medusa, so that it can connect to nothing but this machine.
const { Socket } = require("node:net")

const connect = Socket.prototype.connect

Socket.prototype.connect = function (...given) {
  const [first, second] = given.flat()
  const host = typeof first === "object" ? first.host : second
  if (typeof host === "string" && !["127.0.0.1", "::1", "localhost"].includes(host)) {
    process.nextTick(() => this.destroy(new Error(`Refused to connect to ${host}.`)))
    return this
  }
  return connect.apply(this, given)
}
