"""Find photos on cards, in buckets and in videos, and deliver them to Kafka.

`flights` lists what is already recorded, and `watching` follows a folder as it fills. `outgoing`
gives each photo its envelope, `message_builder` makes the message, and `delivery` sends it. This
package runs on a drone, which has no NumPy, Spark, TensorFlow or Java.
"""
