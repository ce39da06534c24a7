# An invented house, drawn as people do: with gaps for walls, an undrawn hall, and bounds that are only a frame.
mqtt:
  host:
  password: hunter2
floors:
  - id: Upstairs
    bounds: [[0, 0, 2.8], [30, 30, 5.5]]
    rooms:
      - name: Bedroom
        points: [[0, 0], [4.9, 0], [4.9, 4], [0, 4]]
      - name: Wardrobe
        points: [[0, 0], [1.5, 0], [1.5, 2], [0, 2]]
      - name: Study
        points: [[5.05, 0], [10, 0], [5.05, 4], [10, 4]]
      - name: Bath
        points: [[0, 5.4], [4, 5.4], [4, 9], [0, 9]]
  - id: ground
    bounds: [[0, 0, 0], [6, 6, 2.8]]
    rooms:
      - name: Kitchen
        points: [[0, 0], [4.9, 0], [4.9, 4], [0, 4]]
      - name: Lounge
        points: [[5.05, 0], [10, 0], [10, 4], [5.05, 4]]
      - name: Lounge
        points: [[7, 4.1], [10, 4.1], [10, 9], [7, 9]]
      - name: Bath
        points: [[0, 5.4], [4, 5.4], [4, 9], [0, 9]]
      - name: Shed
        points: [[15, 0], [18, 0], [18, 3], [15, 3]]
      - name: Porch
        points: []
  - id: outside
    bounds: [[-20, -20, -10], [40, 40, 20]]
    rooms:
      - name: World
        points: [[-20, -20], [40, -20], [40, 40], [-20, 40]]
      - name: Street
        points: [[0, -9], [10, -9], [10, -5], [0, -5]]
  - id: attic
    bounds: [[0, 0, 5.5], [30, 30, 8]]
nodes:
  - &downstairs {name: Kitchen, point: [0.2, 0.3, 1], floors: [ground, outside]}
  - {<<: *downstairs, name: Lounge, point: [9.8, 0.4, 0.4]}
  - {<<: *downstairs, name: Sofa, point: [9.7, 8.5, 0.4]}
  - {name: Hall, point: [5.5, 8, 1], floors: Ground}
  - {name: Bath, point: [0.3, 8.6, 1.2], floors: [downstairs]}
  - {name: Shed, point: [17.5, 1, 1.5], floors: [ground]}
  - {name: Gate, point: [-6, 2, 1], floors: [outside]}
  - {name: Bedroom, point: [2.5, 0.2, 3.3], floors: [upstairs]}
  - {name: Study, point: [9.5, 3.5, 0.8], floors: [upstairs]}
  - {name: Landing, point: [1, 7, 4], floors: [ground, upstairs]}
  - {name: Study, point: [1, 1, 1]}
devices:
  - name: "*"
  - id: "tile:*"
  - id: "irk:*"
  - name: Blue Keyring
exclude_devices:
  - id: "tile:neighbour*"
