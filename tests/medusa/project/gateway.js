// A payment provider that does as its session's `outcome` says, and writes down each movement
// of money, so that a test can tell what a repair did to the buyer.
const { randomUUID } = require("node:crypto")
const { appendFileSync } = require("node:fs")
const { AbstractPaymentProvider, ModuleProvider, Modules } = require("@medusajs/framework/utils")

function move(what, { data }) {
  appendFileSync(process.env.GATEWAY_BOOKS, `${data.id} ${what}\n`)
  return { data }
}

class Gateway extends AbstractPaymentProvider {
  static identifier = "gateway"

  async initiatePayment({ data }) {
    const id = randomUUID()
    return { id, data: { id, outcome: data.outcome } }
  }
  async authorizePayment({ data }) {
    // A deferred payment, such as a bank transfer, has arrived when it is asked about again.
    return { data: { ...data, outcome: "authorized" }, status: data.outcome }
  }
  async capturePayment(input) {
    return move("captured", input)
  }
  async refundPayment(input) {
    return move("refunded", input)
  }
  async cancelPayment(input) {
    return move("voided", input)
  }
  async deletePayment({ data }) {
    return { data }
  }
  async getWebhookActionAndData({ data: { action, ...data } }) {
    return { action, data }
  }
}

module.exports = ModuleProvider(Modules.PAYMENT, { services: [Gateway] })
