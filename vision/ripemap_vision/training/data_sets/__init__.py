"""Read labelled pictures (YOLO, COCO, class folders, ratings, arrays), and split them."""
