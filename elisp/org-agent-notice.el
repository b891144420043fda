;;; org-agent-notice.el --- Show notices in the echo area -*- lexical-binding: t -*-

;;; Commentary:

;; This file tells the user of proposals, applied plans and what the kernel has
;; to say.  A notice never takes the focus: it is shown in the echo area, when
;; the user is not at a prompt.

;;; Code:

(require 'map)
(require 'org-agent-core)
(require 'org-agent-journal)
(require 'org-agent-methods)
(require 'org-agent-proposals)

(defvar org-agent-notice-work nil "What the kernel is doing in the background, or nil.")
(defvar org-agent-notice--timer nil "The timer of a notice that waits for a prompt to end.")

(defvar org-agent-notice-progress-functions nil
  "Functions called with the id of a call and a sentence on its progress.")

(defun org-agent-notice (text)
  "Log TEXT, and show it in one line as soon as that disturbs no prompt."
  (org-agent-log "%s" text)
  (org-agent-notice--show text))

(defun org-agent-notice--show (text)
  "Show TEXT in the echo area, now or when no prompt is there."
  (when org-agent-notice--timer (cancel-timer org-agent-notice--timer))
  (setq org-agent-notice--timer nil)
  (if (or (active-minibuffer-window) cursor-in-echo-area (bound-and-true-p isearch-mode))
      (setq org-agent-notice--timer (run-at-time 1 nil #'org-agent-notice--show text))
    (message "org-agent: %s" text)))

(defun org-agent-notice--summary (record tail)
  "Return what RECORD does and then TAIL, cut to fit the echo area.
RECORD is a proposal or a plan."
  (let* ((summary (plist-get record :summary))
         (more (length (cdr summary)))
         (tail (substitute-command-keys tail))
         (line (if (org-agent-journal-big-p record)
                   (concat (truncate-string-to-width (org-agent-journal-title record)
                                                     (max 20 (- (frame-width) 12 (length tail)))
                                                     nil nil "…")
                           tail)
                 (concat (org-link-display-format (or (car summary) ""))
                         (pcase more (0 "") (1 " (+1 edit)") (_ (format " (+%d edits)" more)))
                         tail)))
         (excess (- (string-width line) (- (frame-width) 12))))
    ;; The user knows the entry's title; it is the place that is news.
    (if (and (> excess 0) (string-match "“\\([^”]\\{13,\\}\\)”" line))
        (let ((title (match-string 1 line)))
          (replace-match (save-match-data
                           (truncate-string-to-width title (max 12 (- (string-width title) excess))
                                                     nil nil "…"))
                         t t line 1))
      line)))

(defun org-agent-notice--proposed (proposal)
  "Say that PROPOSAL waits."
  (org-agent-notice
   (if-let* ((members (org-agent-proposals-members proposal)))
       (format "Start the project “%s” with %d %s? %s" (org-agent-proposals-project-title proposal)
               (length members) (if (cdr members) "entries" "entry")
               (substitute-command-keys "\\[org-agent-review]"))
     (org-agent-notice--summary proposal "? \\[org-agent-review]"))))

(defun org-agent-notice--applied (record)
  "Say that the plan in RECORD has been applied."
  ;; The plan that logs a routine's run is no news: the run has a notice of its own.
  (unless (or (equal (plist-get record :skill) "routine")
              ;; Nor is one of a run of accepted proposals, which the review counts.
              (and (cdr org-agent-proposals-accepting)
                   (member (plist-get record :id) org-agent-proposals-accepting)))
    (org-agent-notice (org-agent-notice--summary record ": done"))))

(defun org-agent-notice--warn (text)
  "Show TEXT where it cannot be missed."
  (display-warning 'org-agent text))

(defun org-agent-notice--notify (arguments)
  "Pass on the :text of ARGUMENTS from the kernel."
  (org-agent-notice (plist-get arguments :text))
  nil)

(defun org-agent-notice--progress (arguments)
  "Show the progress in ARGUMENTS, of a call or of background work."
  (pcase-let (((map (:call call) (:work work) (:done done) (:total total)) arguments))
    (if call
        (run-hook-with-args 'org-agent-notice-progress-functions call work)
      (setq org-agent-notice-work (and (< done total)
                                       (format "%s %d%%%%" work (/ (* 100 done) total))))
      (force-mode-line-update t)))
  nil)

(setf (alist-get 'notify org-agent-methods) #'org-agent-notice--notify
      (alist-get 'progress org-agent-methods) #'org-agent-notice--progress)

(defun org-agent-notice-setup ()
  "Start giving notices."
  (add-hook 'org-agent-proposed-functions #'org-agent-notice--proposed)
  (add-hook 'org-agent-methods-problem-functions #'org-agent-notice--warn)
  (add-hook 'org-agent-applied-functions #'org-agent-notice--applied))

(defun org-agent-notice-teardown ()
  "Stop giving notices."
  (remove-hook 'org-agent-proposed-functions #'org-agent-notice--proposed)
  (remove-hook 'org-agent-methods-problem-functions #'org-agent-notice--warn)
  (remove-hook 'org-agent-applied-functions #'org-agent-notice--applied)
  (when org-agent-notice--timer (cancel-timer org-agent-notice--timer))
  (setq org-agent-notice--timer nil org-agent-notice-work nil))

(org-agent-register-setup #'org-agent-notice-setup #'org-agent-notice-teardown)

(provide 'org-agent-notice)
;;; org-agent-notice.el ends here
