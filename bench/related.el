;;; related.el --- An update of the related window beside a query -*- lexical-binding: t; no-byte-compile: t -*-

;; Run by related.py.  Prints seconds: of a query, and then the figures that `Times' names there.

(require 'org-agent-related)

(defvar bench-busy nil "The processor seconds that Emacs has spent on each update.")

(defun bench-update ()
  "Do what the idle timer does, and return the seconds until the window is drawn."
  (let ((start (float-time))
        (busy (get-internal-run-time))
        (before (buffer-local-value 'org-agent-related--state (get-buffer org-agent-related--buffer))))
    (org-agent-related--follow)
    (while org-agent-related--asking (accept-process-output nil 0.002))
    (with-current-buffer org-agent-related--buffer
      (unless (and org-agent-related--marker (not (eq before org-agent-related--state)))
        (error "The window was not drawn: %s" (buffer-string))))
    (push (float-time (time-subtract (get-internal-run-time) busy)) bench-busy)
    (- (float-time) start)))

(defun bench-entries (count)
  "Return markers on COUNT headings, spread evenly over those of the first copy."
  (let ((all (seq-filter (lambda (found) (string-prefix-p "0/" (car found)))
                         (org-agent-request-now 'match '(:query "LEVEL>0")))))
    (mapcar (lambda (number)
              (pcase-let ((`(,file ,line) (nth (/ (* number (length all)) count) all)))
                (with-current-buffer (find-file-noselect file t)
                  (goto-char (point-min))
                  (forward-line (1- line))
                  (point-marker))))
            (number-sequence 0 (1- count)))))

(defun bench-at (marker &optional typed)
  "Return the seconds of an update with point at MARKER, where TYPED is added first."
  (switch-to-buffer (marker-buffer marker))
  (goto-char marker)
  (when typed (end-of-line) (insert typed))
  (bench-update))

(defun bench-related ()
  (bench-start-mode)
  ;; The kernel's first learning and embedding would slow the query, and so flatter the update.
  (org-agent-request-now 'search '(:words "start"))
  (while (progn (sleep-for 30) org-agent-notice-work))
  (let ((entries (bench-entries 42))
        first moved typed queries typed-queries)
    (switch-to-buffer "*scratch*")
    (org-agent-related)
    (setq first (bench-at (pop entries)) bench-busy nil)
    ;; They take turns, so that a busy spell slows them alike.
    (dolist (marker entries)
      (push (bench-seconds 1 #'bench-query) queries)
      (push (bench-at marker) moved))
    (dolist (marker entries)
      (push (bench-at marker "\nOne more line.") typed)
      (insert " And on.")
      (push (bench-seconds 1 #'bench-query) typed-queries))
    (princ (format "%f %f %f %f %f %f %f\n" (bench-median queries) (bench-median moved)
                   (nth 36 (sort moved #'<)) (bench-median typed) (bench-median typed-queries)
                   (bench-median bench-busy) first)))
  (org-agent-mode -1))

;;; related.el ends here
