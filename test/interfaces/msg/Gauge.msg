uint8 LOW=1
uint8 HIGH=2

uint8 level
float32 value
uint64 serial
