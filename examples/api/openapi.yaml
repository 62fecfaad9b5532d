# The description of server.js, which serves it. The server's address is relative to where this file is fetched from.
openapi: 3.1.0
info: { title: Shop, version: "1" }
servers: [{ url: / }]
security: [{ key: [] }]
paths:
  /orders:
    get:
      operationId: listOrders
      summary: List the shop's orders.
      parameters:
        - name: state
          in: query
          description: Only orders in this state.
          schema: { type: string, enum: [open, paid, refunded] }
      responses:
        "200":
          description: The orders.
          content:
            application/json:
              schema: { type: array, items: { $ref: "#/components/schemas/Order" } }
  /orders/{id}/refund:
    post:
      operationId: refundOrder
      summary: Refund an order.
      parameters:
        - { name: id, in: path, required: true, description: The order's number., schema: { type: integer } }
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [reason]
              properties:
                reason: { type: string, description: Why it is refunded., examples: [Arrived broken] }
      responses:
        "200":
          description: The refunded order.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Order" }
components:
  securitySchemes:
    key: { type: http, scheme: bearer }
  schemas:
    Order:
      type: object
      required: [id, item, total, state]
      properties:
        id: { type: integer }
        item: { type: string }
        total: { type: number }
        state: { type: string, enum: [open, paid, refunded] }
        reason: { type: string }
